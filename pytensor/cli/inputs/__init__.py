"""From the files on a command line to the memory of a model's inputs."""
