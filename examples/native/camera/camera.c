/* A plug-in with a camera and a display. Both have a test pattern in place of hardware.
 *
 * The camera lends its own frames, and reuses one only when every holder has let go. The display
 * reads memory that is not its own, on its own thread, after the call that gave it has returned. */
#include <pthread.h>
#include <stdatomic.h>

#include <pytensor/pytensor.h>

enum { HEIGHT = 48, WIDTH = 64, FRAME_COUNT = 2 };

typedef struct frame {
  atomic_bool is_lent;
  uint8_t pixels[HEIGHT][WIDTH][3];
} frame;

static frame frames[FRAME_COUNT];

/* Runs on whichever thread drops the last reference. */
static void take_back(void *context) {
  atomic_store(&((frame *)context)->is_lent, false);
}

static pt_tensor *lend(frame *lent) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++)
      for (int c = 0; c < 3; c++) lent->pixels[y][x][c] = (uint8_t)(x + 2 * y + 50 * c);
  const pt_tensor_spec spec = {.struct_size = sizeof spec,
                               .dtype = PT_UINT8,
                               .rank = 3,
                               .shape = (int64_t[]){HEIGHT, WIDTH, 3},
                               .layout = "HWC"};
  const pt_wrap_options options = {.struct_size = sizeof options,
                                   .release = take_back,
                                   .release_context = lent,
                                   .name = "frame",
                                   .allocator_name = "camera"};
  pt_tensor *tensor;
  if (pt_tensor_wrap(&spec, lent->pixels, NULL, true, &options, &tensor) != PT_OK) take_back(lent);
  return tensor;
}

/* A new reference, or NULL if every frame is still held. */
pt_tensor *camera_capture(void) {
  for (int i = 0; i < FRAME_COUNT; i++)
    if (!atomic_exchange(&frames[i].is_lent, true)) return lend(&frames[i]);
  return NULL;
}

int camera_free_frames(void) {
  int count = 0;
  for (int i = 0; i < FRAME_COUNT; i++) count += !atomic_load(&frames[i].is_lent);
  return count;
}

static struct {
  pthread_mutex_t until_refresh;
  pthread_t thread;
  pt_buffer *reference;
  const uint8_t *pixels;
  int64_t size_bytes;
  int64_t checksum;
} display = {.until_refresh = PTHREAD_MUTEX_INITIALIZER};

static void *scan_out(void *unused) {
  pthread_mutex_lock(&display.until_refresh);
  display.checksum = 0;
  for (int64_t i = 0; i < display.size_bytes; i++) display.checksum += display.pixels[i];
  pt_buffer_release(display.reference);
  pthread_mutex_unlock(&display.until_refresh);
  return unused;
}

/* Queues one picture for the next refresh. It takes `reference` over, even if it fails. */
bool display_show(pt_buffer *reference, const uint8_t *pixels, int64_t size_bytes) {
  pthread_mutex_lock(&display.until_refresh);
  display.reference = reference;
  display.pixels = pixels;
  display.size_bytes = size_bytes;
  if (pthread_create(&display.thread, NULL, scan_out, NULL) == 0) return true;
  pthread_mutex_unlock(&display.until_refresh);
  pt_buffer_release(reference);
  return false;
}

/* Shows the queued picture, and returns the sum of its bytes. Call it on the thread that queued. */
int64_t display_refresh(void) {
  pthread_mutex_unlock(&display.until_refresh);
  pthread_join(display.thread, NULL);
  return display.checksum;
}
