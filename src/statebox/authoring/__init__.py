"""Help with writing suites."""
