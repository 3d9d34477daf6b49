"""`pytensor profile`. `process` runs in each profiled Python; `summary` reads what those saved."""
