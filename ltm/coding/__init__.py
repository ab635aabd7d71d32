"""Memory for coding agents: the hook for Claude Code, and the settings of each client."""
