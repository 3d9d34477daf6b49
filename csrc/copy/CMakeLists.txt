target_sources(pytensor_objects PRIVATE
  axes.c budget.c chain.c copy.c cpu.c match.c plan.c run.c shuffle.c threads.c
  kernels/scalar/convert.c kernels/scalar/move.c)
