"""The `ltm` command."""
