"""Roles: how they are written, found, and made into agents."""
