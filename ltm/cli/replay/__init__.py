"""`ltm replay`."""
