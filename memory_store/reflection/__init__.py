"""What reflection may do to memory, and the parts of it that need no chat model."""
