"""Moving a memory: export, import, and migration between back ends."""
