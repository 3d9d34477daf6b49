"""How `bench` times models: a process for each, turns between them, and the verdict."""
