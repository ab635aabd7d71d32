"""Facts, their file, their history and the guard in front of them. Knows no AutoGen and no chat model."""
