/* Times a tiny model through pytensor-run and through ONNX Runtime's own C calls, in turn.
 *
 *   native_run MODEL.onnx LIBONNXRUNTIME ROUNDS
 *
 * The model is y = Relu(x) on f32[1,16]. It prints each form's least seconds, and its name. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <pytensor/run.h>

enum { COUNT = 16, RUNS_PER_SAMPLE = 100 };

/* Places in the runtime's table of functions, which never change. Its wheel has no headers. */
enum {
  CREATE_ENV = 3,
  CREATE_SESSION = 7,
  RUN = 9,
  CREATE_SESSION_OPTIONS = 10,
  SET_INTRA_OP_NUM_THREADS = 24,
  CREATE_RUN_OPTIONS = 39,
  CREATE_TENSOR_WITH_DATA = 49,
  CREATE_CPU_MEMORY_INFO = 69,
  RUN_WITH_BINDING = 133,
  CREATE_IO_BINDING = 134,
  BIND_INPUT = 136,
  BIND_OUTPUT = 137
};

static void require(bool holds, const char *what) {
  if (holds) return;
  (void)fprintf(stderr, "%s failed. %s\n", what, pt_error_message());
  abort();
}

#define ORT(place, parameters, ...)                                                                \
  require(!((void *(*)parameters)table[place])(__VA_ARGS__), #place)
#define PT(call) require((call) == PT_OK, #call)

typedef void (*any_function)(void);
static const any_function *table;
static void *session, *run_options, *io_binding, *input, *output;
static pt_binding *our_binding;
static _Alignas(64) float x[COUNT], y[COUNT];

static void *as_value(void *memory, float *data) {
  void *value = NULL;
  ORT(CREATE_TENSOR_WITH_DATA, (void *, void *, size_t, const int64_t *, size_t, int, void **),
      memory, data, sizeof x, (int64_t[]){1, COUNT}, 2, 1 /* float */, &value);
  return value;
}

static void set_up_the_runtime(const char *path, const char *library) {
  typedef const any_function *(*get_api)(uint32_t);
  const get_api *(*get_base)(void) = NULL;
  *(void **)&get_base = dlsym(dlopen(library, RTLD_NOW), "OrtGetApiBase");
  require(get_base != NULL, "dlopen");
  table = (*get_base())(24);
  void *env = NULL, *options = NULL, *memory = NULL;
  ORT(CREATE_ENV, (int, const char *, void **), 3 /* errors */, "peer", &env);
  ORT(CREATE_SESSION_OPTIONS, (void **), &options);
  ORT(SET_INTRA_OP_NUM_THREADS, (void *, int), options, 1);
  ORT(CREATE_SESSION, (void *, const char *, void *, void **), env, path, options, &session);
  ORT(CREATE_RUN_OPTIONS, (void **), &run_options);
  ORT(CREATE_CPU_MEMORY_INFO, (int, int, void **), 0, 0, &memory);
  input = as_value(memory, x);
  output = as_value(memory, y);
  ORT(CREATE_IO_BINDING, (void *, void **), session, &io_binding);
  ORT(BIND_INPUT, (void *, const char *, void *), io_binding, "x", input);
  ORT(BIND_OUTPUT, (void *, const char *, void *), io_binding, "y", output);
}

static void bind(pt_binding *binding, const char *name, float *data) {
  const pt_tensor_spec spec = {
      .struct_size = sizeof spec, .dtype = PT_FLOAT32, .rank = 2, .shape = (int64_t[]){1, COUNT}};
  pt_tensor *tensor = NULL;
  PT(pt_tensor_wrap(&spec, data, NULL, false, NULL, &tensor));
  PT(pt_binding_set_tensor(binding, PT_SIDE_EITHER, name, tensor));
  pt_tensor_release(tensor);
}

static void set_up_pytensor(const char *path, const char *library) {
  const pt_load_options options = {
      .struct_size = sizeof options, .runtime_library = library, .threads = 1};
  pt_model *model = NULL;
  PT(pt_model_load(path, &options, &model));
  PT(pt_binding_create(model, NULL, &our_binding));
  bind(our_binding, "x", x);
  bind(our_binding, "y", y);
}

static void ours(void) {
  PT(pt_binding_run(our_binding, NULL));
}

static void run(void) {
  static const char *const names[] = {"x", "y"};
  ORT(RUN, (void *, void *, const void *, void *, size_t, const void *, size_t, void *), session,
      run_options, &names[0], &input, 1, &names[1], 1, &output);
}

static void run_with_binding(void) {
  ORT(RUN_WITH_BINDING, (void *, void *, void *), session, run_options, io_binding);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

static double sample(void (*work)(void)) {
  x[0] = -1;
  x[1] = 2;
  y[0] = y[1] = 9;
  const double start = now();
  for (int i = 0; i < RUNS_PER_SAMPLE; i++) work();
  const double seconds = (now() - start) / RUNS_PER_SAMPLE;
  require(y[0] == 0 && y[1] == 2, "the answer");
  return seconds;
}

int main(int argc, char **argv) {
  require(argc == 4, "reading the arguments");
  set_up_pytensor(argv[1], argv[2]); /* first, since it switches the runtime's telemetry off */
  set_up_the_runtime(argv[1], argv[2]);
  struct {
    const char *name;
    void (*work)(void);
    double seconds;
  } forms[] = {{"pytensor", ours, 1}, {"Run", run, 1}, {"RunWithBinding", run_with_binding, 1}};
  enum { FORM_COUNT = sizeof forms / sizeof *forms };
  for (long round = strtol(argv[3], NULL, 10); round > 0; round--) {
    for (int i = 0; i < FORM_COUNT; i++) {
      const double seconds = sample(forms[i].work);
      if (seconds < forms[i].seconds) forms[i].seconds = seconds;
    }
  }
  for (int i = 0; i < FORM_COUNT; i++) printf("%g %s\n", forms[i].seconds, forms[i].name);
}
