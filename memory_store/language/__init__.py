"""What code can tell about a text without a model: its words, whose voice it is in, its dates and its secrets."""
