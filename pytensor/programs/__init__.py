"""Programs that live in a runtime, and the binding of memory to their ports."""
