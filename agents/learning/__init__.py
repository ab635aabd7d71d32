"""How the user's words reach the manager. Every way ends in `messages.learn`."""
