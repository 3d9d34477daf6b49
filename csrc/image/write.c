/* The public calls that write. Every check and allocation comes first, and then threads share the
 * bands, which cannot fail. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/fail.h"
#include "copy/threads.h"
#include "image/band.h"
#include "image/frame.h"
#include "image/recipe.h"
#include "memory/heap.h"

enum {
  MAX_THREADS = 64,
  MIN_BYTES_PER_THREAD = 1 << 20, /* of pixels read and written: less is not worth waking one */
  MAX_WORKSPACE_BYTES = 3 * (1 << 19), /* for all threads together, unless one needs more */
  TURNING_ALLOWANCE = 4, /* times as much, or strips would leave a turned picture few threads */
  BANDS_PER_THREAD = 2
};

typedef struct entry {
  bool repeats_frame; /* it is the one of the entry before, and `frame` is empty */
  pt_frame frame;
  pt_picture picture;
  pt_tensor *copies[3]; /* of those planes that the destination overlaps */
} entry;

typedef struct batch {
  const pt_recipe_spec *spec;
  pt_sink sink;
  entry *entries;
  size_t entry_count;
  size_t band_count; /* of each entry */
  atomic_size_t next_band;
  pt_workspace *workspaces[MAX_THREADS];
  atomic_size_t next_workspace;
} batch;

static void run_band(const pt_band *band, pt_carver *carver) {
  const bool warps = band->picture->geometry.kind == PT_REGION_QUADRILATERAL;
  (warps ? pt_band_warp : pt_band_resize)(band, carver);
}

static int32_t share_of(int64_t total, size_t index, size_t count) {
  return (int32_t)(total * (int64_t)index / (int64_t)count);
}

/* A band has an even share of the content, and of the rows of padding. */
static void write_band(const batch *work, size_t index, char *block) {
  const size_t which = index / work->band_count;
  const size_t part = index % work->band_count;
  const pt_picture *picture = &work->entries[which].picture;
  const pt_placement *placement = &picture->geometry.placement;
  const pt_band band = {work->spec,
                        picture,
                        &work->sink,
                        (int64_t)which,
                        share_of(picture->geometry.y.count, part, work->band_count),
                        share_of(picture->geometry.y.count, part + 1, work->band_count)};
  run_band(&band, &(pt_carver){block, 0});

  const int64_t padding = work->sink.height - placement->height;
  const int32_t end = share_of(padding, part + 1, work->band_count);
  for (int32_t i = share_of(padding, part, work->band_count); i < end; i++) {
    const int32_t y = i < placement->top ? i : i + (int32_t)placement->height;
    pt_sink_write_padding(&work->sink, band.entry, y);
  }
}

static void take_bands(void *context) {
  batch *work = context;
  char *block = work->workspaces[atomic_fetch_add(&work->next_workspace, 1)]->block;
  for (size_t i;
       (i = atomic_fetch_add(&work->next_band, 1)) < work->entry_count * work->band_count;)
    write_band(work, i, block);
}

static uint64_t measure_workspace(const batch *work) {
  uint64_t most = 0;
  for (size_t i = 0; i < work->entry_count; i++) {
    pt_carver carver = {0};
    run_band(&(pt_band){.spec = work->spec, .picture = &work->entries[i].picture}, &carver);
    if (carver.used_bytes > most) most = carver.used_bytes;
  }
  return most;
}

static size_t choose_thread_count(const batch *work, uint64_t workspace_bytes) {
  const pt_filter filter = work->spec->filter;
  const bool reads_all = filter != PT_FILTER_PILLOW_NEAREST && filter < PT_FILTER_OPENCV_LINEAR;
  double pixels = 0;
  double room_bytes = MAX_WORKSPACE_BYTES;
  for (size_t i = 0; i < work->entry_count; i++) {
    const pt_geometry *geometry = &work->entries[i].picture.geometry;
    const double rows = reads_all ? pt_scaling_read_count(&geometry->y) : geometry->y.count;
    pixels +=
        rows * pt_scaling_read_count(&geometry->x) + 4.0 * work->sink.height * work->sink.width;
    if (work->entries[i].picture.source.is_transposed)
      room_bytes = TURNING_ALLOWANCE * MAX_WORKSPACE_BYTES;
  }
  const double worth = fmin(pixels * pt_channel_count(work->spec) / MIN_BYTES_PER_THREAD,
                            room_bytes / (double)workspace_bytes);
  return worth < 2 ? 1 : (size_t)fmin(worth, fmin(pt_copy_thread_count(), MAX_THREADS));
}

/* Moves the components that are in one plane to a copy of all the bytes that it spans. So they keep
 * their strides, by which the picture was planned. */
static pt_status copy_plane(entry *each, int index) {
  const pt_tensor *const *planes = each->frame.planes;
  const uint8_t *lowest = pt_tensor_data(planes[index]);
  int64_t size_bytes = 1;
  for (int32_t axis = 0; axis < pt_tensor_rank(planes[index]); axis++) {
    const int64_t reach =
        (pt_tensor_shape(planes[index])[axis] - 1) * pt_tensor_strides_bytes(planes[index])[axis];
    if (reach < 0) lowest += reach;
    size_bytes += reach < 0 ? -reach : reach;
  }
  const pt_tensor_spec spec = {
      .struct_size = sizeof spec, .dtype = PT_UINT8, .rank = 1, .shape = &size_bytes};
  const pt_tensor_options options = {.struct_size = sizeof options, .name = "overlapping frame"};
  PT_TRY(pt_tensor_allocate(&spec, &options, &each->copies[index]));
  const uint8_t *copy = memcpy(pt_tensor_data(each->copies[index]), lowest, (size_t)size_bytes);

  pt_source *source = &each->picture.source;
  const bool is_last = index == 2 || !planes[index + 1];
  for (int i = index; i < (is_last ? 3 : index + 1); i++)
    source->components[i].data = copy + (source->components[i].data - lowest);
  if (source->alpha.data) source->alpha.data = copy + (source->alpha.data - lowest);
  return PT_OK;
}

/* Makes each picture read copies of the planes that `dst` overlaps. */
static pt_status avoid_overlaps(batch *work, const pt_tensor *dst) {
  for (entry *each = work->entries; each < work->entries + work->entry_count; each++) {
    if (each->repeats_frame) each->picture.source = each[-1].picture.source;
    for (int i = 0; i < 3 && each->frame.planes[i]; i++) {
      if (pt_tensor_may_overlap(dst, each->frame.planes[i])) PT_TRY(copy_plane(each, i));
    }
  }
  return PT_OK;
}

static void write_bands(batch *work, size_t thread_count) {
  work->band_count =
      thread_count == 1 ? 1 : (BANDS_PER_THREAD * thread_count - 1) / work->entry_count + 1;
  atomic_init(&work->next_band, 0);
  atomic_init(&work->next_workspace, 0);
  if (thread_count == 1) {
    take_bands(work);
  } else {
    pt_threads_share(take_bands, work, thread_count);
  }
}

/* With too little memory for every thread, it uses fewer. */
static pt_status write_entries(batch *work, const pt_tensor *dst, pt_workspace_shelf *shelf) {
  const uint64_t workspace_bytes = measure_workspace(work);
  size_t count = 0;
  for (const size_t wanted = choose_thread_count(work, workspace_bytes); count < wanted; count++) {
    work->workspaces[count] = pt_workspace_take(shelf, workspace_bytes);
    if (!work->workspaces[count]) break;
  }
  const pt_status status = count ? avoid_overlaps(work, dst) : PT_ERROR_OUT_OF_MEMORY;
  if (status == PT_OK) write_bands(work, count);
  for (size_t i = 0; i < count; i++) pt_workspace_give_back(shelf, work->workspaces[i]);
  return status;
}

static pt_status read_frame(const pt_frame *frame, entry *out_entry) {
  PT_REQUIRE(frame);
  PT_TRY(pt_read_sized(frame, "pt_frame", sizeof out_entry->frame, &out_entry->frame));
  return pt_source_from_frame(&out_entry->frame, &out_entry->picture.source);
}

/* Whether the frame's last channel would be used as alpha only because it is there. */
static bool guesses_alpha(const pt_recipe_spec *spec, const entry *each) {
  return each->frame.format == PT_PIXELS_BY_CHANNELS &&
         pt_recipe_reads_alpha(spec, &each->picture.source);
}

static pt_status blame_entry(pt_status status, size_t index) {
  char cause[512];
  (void)snprintf(cause, sizeof cause, "%s", pt_error_message());
  return PT_FAIL(status, "entry %" PRId64 " of the batch: %s", (int64_t)index, cause);
}

static pt_status plan_entries(batch *work, const pt_frame *const *frames,
                              const pt_region *regions) {
  for (size_t i = 0; i < work->entry_count; i++) {
    pt_picture *picture = &work->entries[i].picture;
    pt_status status = PT_OK;
    work->entries[i].repeats_frame = i && frames[i] == frames[i - 1];
    if (work->entries[i].repeats_frame) {
      picture->source = work->entries[i - 1].picture.source;
    } else {
      status = read_frame(frames[i], &work->entries[i]);
      if (status == PT_OK && guesses_alpha(work->spec, &work->entries[i]))
        status = pt_source_check_alpha(&picture->source);
    }
    if (status == PT_OK)
      status = pt_geometry_make(work->spec, &picture->source, regions ? &regions[i] : NULL,
                                work->sink.height, work->sink.width, &picture->geometry);
    if (status != PT_OK) return work->entry_count > 1 ? blame_entry(status, i) : status;
  }
  return PT_OK;
}

static pt_status write_pictures(const pt_recipe *recipe, const pt_tensor *dst, bool is_batch,
                                const pt_frame *const *frames, const pt_region *regions,
                                int64_t count, pt_placement *out_placements) {
  batch work;
  work.spec = &recipe->spec;
  PT_TRY(pt_sink_open(work.spec, dst, is_batch, &work.sink));
  if (count < 0 || count > work.sink.entry_count)
    return PT_FAIL(PT_ERROR_SHAPE,
                   "cannot write %" PRId64 " pictures into a batch whose axis 'N' is %" PRId64,
                   count, work.sink.entry_count);
  if (count == 0) return PT_OK;
  work.entry_count = (size_t)count;
  const bool fits = (uint64_t)count < PTRDIFF_MAX / sizeof(entry);
  work.entries = pt_heap_allocate_zeroed(fits ? work.entry_count * sizeof(entry) : PTRDIFF_MAX);
  if (!work.entries) return PT_ERROR_OUT_OF_MEMORY;

  pt_status status = plan_entries(&work, frames, regions);
  if (status == PT_OK) status = write_entries(&work, dst, (pt_workspace_shelf *)&recipe->shelf);
  for (size_t i = 0; i < work.entry_count; i++) {
    if (status == PT_OK && out_placements)
      out_placements[i] = work.entries[i].picture.geometry.placement;
    for (int plane = 0; plane < 3; plane++) pt_tensor_release(work.entries[i].copies[plane]);
  }
  pt_heap_free(work.entries);
  return status;
}

pt_status pt_recipe_write(const pt_recipe *recipe, const pt_tensor *dst, const pt_frame *frame,
                          const pt_region *region, pt_placement *out_placement) {
  PT_REQUIRE(recipe);
  PT_REQUIRE(dst);
  PT_REQUIRE(frame);
  return write_pictures(recipe, dst, false, &frame, region, 1, out_placement);
}

pt_status pt_recipe_write_batch(const pt_recipe *recipe, const pt_tensor *dst,
                                const pt_frame *const *frames, const pt_region *regions,
                                int64_t count, pt_placement *out_placements) {
  PT_REQUIRE(recipe);
  PT_REQUIRE(dst);
  if (count > 0) PT_REQUIRE(frames);
  return write_pictures(recipe, dst, true, frames, regions, count, out_placements);
}

pt_status pt_recipe_calc_size(const pt_recipe *recipe, const pt_frame *frame,
                              const pt_region *region, int64_t *out_height, int64_t *out_width) {
  PT_REQUIRE(recipe);
  PT_REQUIRE(frame);
  PT_REQUIRE(out_height);
  PT_REQUIRE(out_width);
  entry only;
  PT_TRY(read_frame(frame, &only));
  return pt_geometry_calc_size(&recipe->spec, &only.picture.source, region, out_height, out_width);
}

pt_status pt_recipe_calc_placement(const pt_recipe *recipe, const pt_frame *frame,
                                   const pt_region *region, int64_t height, int64_t width,
                                   pt_placement *out_placement) {
  PT_REQUIRE(recipe);
  PT_REQUIRE(out_placement);
  PT_TRY(pt_check_input_size(height, width));
  entry only;
  PT_TRY(read_frame(frame, &only));
  PT_TRY(pt_geometry_make(&recipe->spec, &only.picture.source, region, (int32_t)height,
                          (int32_t)width, &only.picture.geometry));
  *out_placement = only.picture.geometry.placement;
  return PT_OK;
}
