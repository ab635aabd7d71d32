"""The OpenAI chat protocol, with memory."""
