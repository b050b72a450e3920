"""The part that runs beside the checkout's own code. It imports none of statebox's dependencies."""
