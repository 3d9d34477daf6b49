#include "memory_support.h"

static pt_account *new_account(int64_t limit_bytes) {
  pt_account *account = NULL;
  CHECK_OK(pt_account_create(limit_bytes, &account));
  return account;
}

static pt_memory_stats stats_in(const pt_account *account) {
  pt_memory_stats stats = {.struct_size = sizeof stats};
  CHECK_OK(pt_account_get_stats(account, &stats));
  return stats;
}

static pt_status try_charged(pt_account *account, int64_t size_bytes, bool ignores_limits,
                             pt_buffer **out_buffer) {
  const pt_buffer_options options = {
      .struct_size = sizeof options, .account = account, .ignores_limits = ignores_limits};
  return pt_buffer_allocate(size_bytes, &options, out_buffer);
}

static void an_account_counts_its_own_buffers_until_they_are_freed(void) {
  pt_account *account = new_account(-5);
  pt_buffer *others = allocated(NULL, 50);
  pt_buffer *own = NULL;
  CHECK_OK(try_charged(account, 1000, false, &own));
  CHECK_EQUAL(stats_in(account).bytes_in_use, 1000);
  CHECK_EQUAL(stats_in(account).bytes_limit, -1);
  CHECK_EQUAL(described(own).account_id, pt_account_id(account));
  CHECK_EQUAL(described(others).account_id, 0);
  pt_buffer_release(own);
  CHECK_EQUAL(stats_in(account).bytes_in_use, 0);
  CHECK_EQUAL(stats_in(account).peak_bytes_in_use, 1000);
  pt_account_reset_peak(account);
  CHECK_EQUAL(stats_in(account).peak_bytes_in_use, 0);
  pt_buffer_release(others);
  pt_account_release(account);
}

static void its_limit_refuses_only_its_own_and_can_be_ignored(void) {
  pt_account *account = new_account(1000);
  pt_buffer *first = NULL;
  pt_buffer *second = NULL;
  CHECK_OK(try_charged(account, 1000, false, &first));
  CHECK_FAILS(try_charged(account, 1, false, &second), PT_ERROR_OUT_OF_MEMORY,
              "its account's limit of 1000");
  pt_buffer_release(allocated(NULL, 5000));
  pt_memory_set_limit(0);
  CHECK_OK(try_charged(account, 1, true, &second));
  pt_memory_set_limit(-1);
  CHECK_EQUAL(stats_in(account).bytes_in_use, 1001);
  pt_buffer_release(first);
  pt_buffer_release(second);
  pt_account_release(account);
}

static void a_buffer_is_charged_once_and_may_outlive_its_account(void) {
  pt_account *first = new_account(0);
  pt_account *second = new_account(0);
  static char lent[300];
  pt_buffer *buffer = NULL;
  CHECK_OK(pt_buffer_wrap(lent, sizeof lent, NULL, &buffer));
  pt_account_charge(first, NULL);
  pt_account_charge(first, buffer);
  pt_account_charge(first, buffer);
  pt_account_charge(second, buffer);
  CHECK_EQUAL(stats_in(first).bytes_borrowed, 300);
  CHECK_EQUAL(stats_in(first).peak_bytes_in_use, 300);
  CHECK_EQUAL(stats_in(second).bytes_borrowed, 0);
  const int64_t id = pt_account_id(first);
  CHECK(id != pt_account_id(second));
  pt_account_release(first);
  pt_account_release(second);
  CHECK_EQUAL(described(buffer).account_id, id);
  pt_buffer_release(buffer);
}

static void null_is_refused_or_ignored(void) {
  pt_memory_stats stats = {.struct_size = sizeof stats};
  pt_account *account = new_account(-1);
  CHECK_FAILS(pt_account_create(1, NULL), PT_ERROR_ARGUMENT, "out_account");
  CHECK_FAILS(pt_account_get_stats(NULL, &stats), PT_ERROR_ARGUMENT, "account");
  CHECK_FAILS(pt_account_get_stats(account, NULL), PT_ERROR_ARGUMENT, "out_stats");
  pt_account_retain(NULL);
  pt_account_release(NULL);
  pt_account_release(account);
}

int main(void) {
  RUN(an_account_counts_its_own_buffers_until_they_are_freed);
  RUN(its_limit_refuses_only_its_own_and_can_be_ignored);
  RUN(a_buffer_is_charged_once_and_may_outlive_its_account);
  RUN(null_is_refused_or_ignored);
}
