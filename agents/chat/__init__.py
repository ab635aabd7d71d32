"""One conversation of the ConversingAgent: its prompt, its transcript and what it learns."""
