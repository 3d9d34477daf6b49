/* What the tests of the C++ layer share. */
#ifndef PYTENSOR_TESTS_CHECK_HPP
#define PYTENSOR_TESTS_CHECK_HPP

#include <pytensor/pytensor.hpp>

#include "../c/check.h"

namespace pt = pytensor;

#define CHECK_THROWS(expression, expected, words)                                                  \
  try {                                                                                            \
    (void)(expression);                                                                            \
    CHECK(!"it throws");                                                                           \
  } catch (const pt::Error &error) {                                                               \
    CHECK_EQUAL(error.status(), expected);                                                         \
    CHECK(strstr(error.what(), words) != nullptr);                                                 \
  }

template <typename T>
constexpr bool is_move_only =
    std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T> &&
    !std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T>;

#endif
