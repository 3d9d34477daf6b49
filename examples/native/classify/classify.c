/* Says which of ImageNet's classes each frame of a video shows, with ResNet-50.
 *
 *   classify_c MODEL.onnx FRAMES.rgb [LIBONNXRUNTIME]
 *
 * The frames are 640 x 480 RGB, one after another. recipe.h is what `pytensor inspect --c` prints
 * for the model's preprocessor_config.json. */
#include <stdio.h>

#include <pytensor/run.h>

#include "recipe.h"

enum { HEIGHT = 480, WIDTH = 640 };

static uint8_t pixels[HEIGHT][WIDTH][3];

static pt_status print_best(const pt_binding *io) {
  pt_tensor *logits = NULL;
  pt_status status = pt_binding_get_tensor(io, PT_SIDE_OUTPUT, "logits", &logits);
  if (status == PT_OK && pt_tensor_dtype(logits) != PT_FLOAT32) {
    pt_error_set_message("the logits are not float32");
    status = PT_ERROR_DTYPE;
  }
  if (status == PT_OK && pt_tensor_element_count(logits) > 0) {
    const float *scores = pt_tensor_data(logits); /* a result is dense */
    int64_t best = 0;
    for (int64_t i = 1; i < pt_tensor_element_count(logits); i++)
      if (scores[i] > scores[best]) best = i;
    printf("class %lld, logit %.6f\n", (long long)best, scores[best]);
  }
  pt_tensor_release(logits);
  return status;
}

static pt_status classify(pt_model *model, FILE *frames) {
  const pt_tensor_spec spec = {.struct_size = sizeof spec,
                               .dtype = PT_UINT8,
                               .rank = 3,
                               .shape = (int64_t[]){HEIGHT, WIDTH, 3}};
  const pt_binding_options no_copies = {.struct_size = sizeof no_copies, .forbids_copies = true};
  pt_recipe *recipe = NULL;
  pt_tensor *picture = NULL;
  pt_binding *io = NULL;
  pt_tensor *batch = NULL;
  pt_status status = pt_recipe_create(&recipe_spec, &recipe);
  if (status == PT_OK) status = pt_tensor_wrap(&spec, pixels, NULL, true, NULL, &picture);
  if (status == PT_OK) status = pt_binding_create(model, &no_copies, &io);
  if (status == PT_OK)
    status =
        pt_binding_allocate(io, PT_SIDE_INPUT, "image", 4, (int64_t[]){1, 3, 224, 224}, &batch);

  const pt_frame frame = {
      .struct_size = sizeof frame, .planes = {picture}, .format = PT_PIXELS_RGB};
  while (status == PT_OK && fread(pixels, sizeof pixels, 1, frames) == 1) {
    /* One pass resizes, crops and normalises, into the memory that the runtime reads. */
    status = pt_recipe_write(recipe, batch, &frame, NULL, NULL);
    if (status == PT_OK) status = pt_binding_run(io, NULL);
    if (status == PT_OK) status = print_best(io);
  }
  pt_tensor_release(batch);
  pt_binding_destroy(io);
  pt_tensor_release(picture);
  pt_recipe_release(recipe);
  return status;
}

int main(int argc, char **argv) {
  if (argc != 3 && argc != 4) {
    fprintf(stderr, "usage: classify_c MODEL.onnx FRAMES.rgb [LIBONNXRUNTIME]\n");
    return 1;
  }
  FILE *frames = fopen(argv[2], "rb");
  if (!frames) {
    perror(argv[2]);
    return 1;
  }
  const pt_load_options options = {.struct_size = sizeof options,
                                   .runtime_library = argc == 4 ? argv[3] : NULL,
                                   .memory_limit_bytes = 500000000,
                                   .layout_count = 1,
                                   .layouts = (pt_port_layout[]){{"image", "NCHW"}}};
  pt_model *model = NULL;
  pt_status status = pt_model_load(argv[1], &options, &model);
  if (status == PT_OK) status = classify(model, frames);
  pt_model_release(model);
  fclose(frames);

  pt_memory_stats stats = {.struct_size = sizeof stats};
  if (status == PT_OK) status = pt_memory_get_stats(NULL, &stats);
  if (status != PT_OK) {
    fprintf(stderr, "%s\n", pt_error_message());
    return 1;
  }
  printf("peak %lld bytes, %lld in use\n", (long long)stats.peak_bytes_in_use,
         (long long)stats.bytes_in_use);
  return 0;
}
