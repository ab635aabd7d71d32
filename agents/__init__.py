"""The AutoGen agents and how they are wired. They are handed their model client and store."""
