"""Run a suite as tests."""
