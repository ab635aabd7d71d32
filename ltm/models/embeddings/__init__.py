"""The small models that compare texts."""
