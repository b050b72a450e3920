"""What runs in a worker. It may import the standard library, the checkout, and `outside.tables`."""
