target_sources(pytensor_objects PRIVATE
  band.c blocks.c columns.c frame.c geometry.c map.c pairs.c reader.c recipe.c resize.c sink.c
  size_rules.c source.c strip.c taps.c warp.c windows.c workspace.c write.c
  kernels/avx2.c kernels/avx512.c kernels/neon.c kernels/scalar.c)
