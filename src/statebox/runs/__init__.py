"""Many trials: scheduling them, and the file that holds them."""
