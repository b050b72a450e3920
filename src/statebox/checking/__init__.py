"""Attacks on a suite's own tasks, to find those that grade wrongly."""
