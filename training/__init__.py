"""Makes the manager's adapter from the examples. See README.md in this folder."""
