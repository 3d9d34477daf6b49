"""Scripts that show pytensor at work. As a package, tests and benchmarks can import them."""
