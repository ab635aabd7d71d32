"""A user's facts: the file format, the journal of changes, and the ways to change them."""
