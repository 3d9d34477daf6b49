target_sources(pytensor_objects PRIVATE cgroups.c fail.c platform_${system}.c status.c version.c)
