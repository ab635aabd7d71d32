"""The members of `Memory`, by subject. Each part is imported where it is used, so that listing facts starts at once."""
