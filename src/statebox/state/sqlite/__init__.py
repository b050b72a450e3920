"""SQLite as a backend."""
