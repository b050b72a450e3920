"""Farwhistle Travel, a made-up travel agency."""
