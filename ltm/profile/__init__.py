"""A profile: an application's XML template, filled from the facts with no chat model."""
