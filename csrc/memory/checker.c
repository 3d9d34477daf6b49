#include "memory/checker.h"

#include "base/platform.h"

/* Valgrind's client requests are a stable ABI: rotations that add up to nothing, then a no-op, with
 * the arguments behind one register and the answer in another. On a real CPU the answer stays 0.
 * Making them here spares the build valgrind's headers. */
enum { VALGRIND_IS_RUNNING = 0x1001, MEMCHECK_FIRST_REQUEST = 'M' << 24 | 'C' << 16 };

static uintptr_t ask_valgrind(uintptr_t request, uintptr_t first, uintptr_t second) {
  const volatile uintptr_t arguments[6] = {request, first, second, 0, 0, 0};
#if PT_HAS_GNU_C && defined(__x86_64__) && !defined(__ILP32__)
  uintptr_t answer = 0;
  __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi;"
                   "xchgq %%rbx, %%rbx"
                   : "+d"(answer)
                   : "a"(arguments)
                   : "cc", "memory");
#elif PT_HAS_GNU_C && defined(__i386__)
  uintptr_t answer = 0;
  __asm__ volatile("roll $3, %%edi; roll $13, %%edi; roll $29, %%edi; roll $19, %%edi;"
                   "xchgl %%ebx, %%ebx"
                   : "+d"(answer)
                   : "a"(arguments)
                   : "cc", "memory");
#elif PT_HAS_GNU_C && defined(__aarch64__)
  register uintptr_t answer __asm__("x3") = 0;
  register const volatile uintptr_t *pointer __asm__("x4") = arguments;
  __asm__ volatile("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61;"
                   "orr x10, x10, x10"
                   : "+r"(answer)
                   : "r"(pointer)
                   : "cc", "memory");
#else
  const uintptr_t answer = 0;
  (void)arguments;
#endif
  return answer;
}

#if PT_HAS_WEAK_SYMBOLS
/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define IF_LINKED __attribute__((weak, visibility("default")))
IF_LINKED void __asan_poison_memory_region(const volatile void *start, size_t size_bytes);
IF_LINKED void __asan_unpoison_memory_region(const volatile void *start, size_t size_bytes);
/* NOLINTEND(bugprone-reserved-identifier) */
#define ASAN_POISON __asan_poison_memory_region
#define ASAN_UNPOISON __asan_unpoison_memory_region
#else
#define ASAN_POISON ((asan_function)0)
#define ASAN_UNPOISON ((asan_function)0)
#endif

typedef void (*asan_function)(const volatile void *start, size_t size_bytes);

static asan_function asan_function_for(pt_access access) {
  return access == PT_ACCESS_NONE ? ASAN_POISON : ASAN_UNPOISON;
}

atomic_int pt_checker_presence = -1;

bool pt_checker_look(void) {
  const bool found = asan_function_for(PT_ACCESS_NONE) || ask_valgrind(VALGRIND_IS_RUNNING, 0, 0);
  atomic_store_explicit(&pt_checker_presence, found, memory_order_relaxed);
  return found;
}

void pt_checker_mark(const void *start, int64_t size_bytes, pt_access access) {
  if (!pt_checker_is_active()) return;
  const asan_function tell_asan = asan_function_for(access);
  if (tell_asan) tell_asan(start, (size_t)size_bytes);
  /* pt_access is in the order of memcheck's first three requests. */
  (void)ask_valgrind(MEMCHECK_FIRST_REQUEST + (uintptr_t)access, (uintptr_t)start,
                     (uintptr_t)size_bytes);
}
