"""Search over facts and messages, by meaning and by keyword."""
