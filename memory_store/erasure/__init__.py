"""Removes a fact, a conversation or a whole memory from all that is kept."""
