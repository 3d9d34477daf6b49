# Each instruction set's files are empty on other CPUs, and name their own target.
target_sources(pytensor_objects PRIVATE
  axes.c chain.c copy.c cpu_count.c image_plan.c match.c planner.c prefetch.c
  quantize_shortcut.c run.c shuffle.c steps.c threads.c tile.c transpose.c walk.c
  kernels/choose.c
  kernels/scalar/convert.c kernels/scalar/move.c
  kernels/avx2/convert.c kernels/avx2/move.c
  kernels/avx512/convert.c
  kernels/neon/convert.c kernels/neon/move.c)

if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  # On Windows, GCC spills vectors to a stack that it has not aligned for them.
  target_compile_options(pytensor_objects PRIVATE -Wa,-muse-unaligned-vector-move)
endif()
