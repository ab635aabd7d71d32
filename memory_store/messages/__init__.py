"""A user's kept messages: conversations, roles' histories, typed input and the learning queue."""
