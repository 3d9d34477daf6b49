/* The ledger as text, and a leak check, for C++17. */
#ifndef PYTENSOR_REPORT_HPP
#define PYTENSOR_REPORT_HPP

#include <memory>
#include <string>

#include "pytensor/base.hpp"

namespace pytensor {

/* The live buffers that were made after a `pt_memory_mark`, by default all, and the totals. */
inline std::string memory_report(int64_t since_mark = 0) {
  pt_report *made = nullptr;
  check(pt_report_create(since_mark, &made));
  const std::unique_ptr<pt_report, decltype(&pt_report_destroy)> report(made, pt_report_destroy);
  return pt_report_text(report.get());
}

/* Calls `work`, and throws an Error that lists the buffers which were made meanwhile, on any
 * thread, and are still alive. If `work` throws, that goes on and nothing is checked. */
template <typename Work> void leak_check(Work &&work) {
  const int64_t mark = pt_memory_mark();
  work();
  check(pt_memory_check_leaks(mark));
}

} // namespace pytensor

#endif
