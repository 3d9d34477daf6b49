"""The `pytensor` command."""
