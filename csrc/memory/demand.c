#include "memory/demand.h"

#include <string.h>

#include "base/platform.h"
#include "memory/system.h"

/* A sixth over the peak. With the rounding of sizes, that is under a quarter over what was asked.
 */
#define SHARE_OVER_PEAK 6
/* Moving pages costs little, so it starts much nearer to the peak than giving them back does. */
#define SHARE_BEFORE_MOVING 32
#define ALWAYS_ALLOWED_BYTES ((int64_t)8 << 20)

enum { SLOT_BITS = 11, SLOT_COUNT = 1 << SLOT_BITS };
/* No one request repeats itself for this many steps, or this many misses. */
enum { SURE_STEPS = 2048, SURE_MISSES = 64 };

/* Hashes of the numbers seen lately. It empties itself when it is half full. */
typedef struct recent_set {
  uint32_t slots[SLOT_COUNT];
  int count;
} recent_set;

static struct {
  int64_t lent_bytes;
  int64_t peak_bytes; /* in this period */
  int64_t earlier_peak_bytes;
  recent_set steps;    /* from one large size to the next, on one thread */
  recent_set misses;   /* the points in a loop at which new memory was needed */
  int repeated_steps;  /* since the last new step */
  int repeated_misses; /* likewise */
  int patience;        /* how many repeated steps it takes to count as a loop */
  int64_t loop_bytes;  /* what that loop needs, or 0 */
} demand;

static int64_t larger(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static uint64_t mixed(uint64_t number) {
  number *= UINT64_C(0x9E3779B97F4A7C15);
  return (number ^ number >> 32) * UINT64_C(0x9E3779B97F4A7C15);
}

/* False if the pair was there already. */
static bool add_to(recent_set *set, int64_t first, int64_t second) {
  const uint32_t hash = (uint32_t)(mixed(mixed((uint64_t)first) + (uint64_t)second) >> 32) | 1;
  if (set->count == SLOT_COUNT / 2) memset(set, 0, sizeof *set);
  uint32_t slot = hash >> (32 - SLOT_BITS);
  for (; set->slots[slot]; slot = (slot + 1) % SLOT_COUNT) {
    if (set->slots[slot] == hash) return false;
  }
  set->slots[slot] = hash;
  set->count++;
  return true;
}

static bool is_new_step(int64_t asked_bytes) {
  static PT_THREAD_LOCAL int64_t previous_bytes;
  const bool is_new = add_to(&demand.steps, previous_bytes, asked_bytes);
  previous_bytes = asked_bytes;
  return is_new;
}

/* The layers of one request look like a loop too, until the next request comes. So after a short
 * run of repeated steps, only one that is twice as long counts. */
static void end_loop(void) {
  if (demand.repeated_steps == SURE_STEPS) {
    demand.patience = 0;
  } else if (demand.patience < 2 * demand.repeated_steps) {
    demand.patience = 2 * demand.repeated_steps;
  }
  demand.loop_bytes = 0;
  demand.repeated_steps = demand.repeated_misses = 0;
}

/* The very same size, with as much lent as then, marks the same point of a loop. */
static void count_miss(int64_t asked_bytes, int64_t kept_bytes) {
  if (add_to(&demand.misses, asked_bytes, demand.lent_bytes / asked_bytes)) return;
  if (demand.repeated_steps < demand.patience && demand.repeated_misses < SURE_MISSES) {
    demand.repeated_misses++;
  } else {
    demand.loop_bytes = larger(demand.loop_bytes, demand.lent_bytes + kept_bytes);
  }
}

static int64_t recent_peak_bytes(void) {
  return larger(demand.peak_bytes, demand.earlier_peak_bytes);
}

int64_t pt_demand_room_beside(int64_t block_bytes) {
  const int64_t lent_bytes = demand.lent_bytes + block_bytes;
  const int64_t peak_bytes = larger(recent_peak_bytes(), lent_bytes);
  const int64_t over_bytes = larger(peak_bytes / SHARE_BEFORE_MOVING, ALWAYS_ALLOWED_BYTES);
  return larger(peak_bytes + over_bytes, demand.loop_bytes) - lent_bytes;
}

int64_t pt_demand_lend(int64_t asked_bytes, int64_t block_bytes, bool is_fresh,
                       int64_t kept_bytes) {
  demand.lent_bytes += block_bytes;
  demand.peak_bytes = larger(demand.peak_bytes, demand.lent_bytes);
  const bool is_large = asked_bytes >= PT_MAPPED_BYTES;
  const bool is_new = is_large && is_new_step(asked_bytes);
  if (is_new) {
    end_loop();
  } else if (is_large && demand.repeated_steps < SURE_STEPS) {
    demand.repeated_steps++;
  }
  if (!is_new && !is_fresh) return kept_bytes;
  if (is_fresh) count_miss(asked_bytes, kept_bytes);
  const int64_t peak_bytes = recent_peak_bytes();
  const int64_t usual_bytes =
      larger(peak_bytes + peak_bytes / SHARE_OVER_PEAK, ALWAYS_ALLOWED_BYTES);
  return larger(usual_bytes, demand.loop_bytes) - demand.lent_bytes;
}

void pt_demand_take_back(int64_t block_bytes) {
  demand.lent_bytes -= block_bytes;
}

void pt_demand_start_period(int64_t kept_bytes) {
  demand.earlier_peak_bytes = demand.peak_bytes;
  demand.peak_bytes = demand.lent_bytes;
  demand.patience /= 2;
  if (demand.loop_bytes > demand.lent_bytes + kept_bytes)
    demand.loop_bytes = demand.lent_bytes + kept_bytes;
}

void pt_demand_forget(void) {
  const int64_t lent_bytes = demand.lent_bytes;
  memset(&demand, 0, sizeof demand);
  demand.lent_bytes = demand.peak_bytes = lent_bytes;
}
