"""Chat models, embedded or behind an endpoint, as one AutoGen model client."""
