"""Speed checks, each a ratio within one run. docs/benchmarks.md has the commands and figures."""
