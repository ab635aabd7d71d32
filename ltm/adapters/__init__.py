"""This memory in other frameworks' agents, one file for each."""
