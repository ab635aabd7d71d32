"""`ltm chat`."""
