"""From verdicts to a better model. Training libraries load only inside the calls that need them."""
