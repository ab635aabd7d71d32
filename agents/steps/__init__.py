"""The `steps` strategy, for models that call no tools. The model answers in a notation, and code calls."""
