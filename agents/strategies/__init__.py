"""The ways in which the manager comes to its tool calls: `rewrite` and `steps` for a message, and reflection."""
