"""One conversation: when to compact, how far, the guard and automatic recall."""
