"""Memory for other programs: the HTTP API, the OpenAI-compatible proxy, MCP and the web page."""
