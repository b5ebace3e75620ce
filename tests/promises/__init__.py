"""The eight promises, each checked on random conversations in every format, under every judge."""
