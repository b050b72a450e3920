"""One trial's state machine, and those who take part in it."""
