"""OpenAI's Responses API, on top of the proxy for chat completions."""
