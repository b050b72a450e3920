"""Sources of tasks: our own format and outside benchmarks."""
