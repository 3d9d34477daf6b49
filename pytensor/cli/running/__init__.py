"""Running models over those inputs: threads, batches, Ctrl-C and the account."""
