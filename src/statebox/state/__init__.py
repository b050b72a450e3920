"""A trial's database, and the journal of what each call changed in it."""
