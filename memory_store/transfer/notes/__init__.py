"""Reads notes and lists that people write, in Markdown or in plain text."""
