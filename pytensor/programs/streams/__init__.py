"""Many callers, each with a state of its own, through one model in shared runs."""
