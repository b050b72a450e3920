"""Writing a suite of drawn tasks, each of which has passed `check`."""
