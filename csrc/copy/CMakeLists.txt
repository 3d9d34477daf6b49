# Each instruction set's files are empty on other CPUs, and name their own target.
target_sources(pytensor_objects PRIVATE
  axes.c budget.c chain.c copy.c cpu.c fold.c image.c match.c plan.c run.c shuffle.c steps.c
  threads.c tile.c
  kernels/scalar/convert.c kernels/scalar/move.c
  kernels/avx2/convert.c kernels/avx2/move.c
  kernels/avx512/convert.c
  kernels/neon/convert.c kernels/neon/move.c)

if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  # On Windows, GCC spills vectors to a stack that it has not aligned for them.
  target_compile_options(pytensor_objects PRIVATE -Wa,-muse-unaligned-vector-move)
endif()
