"""The neutral model of a conversation. Pure: no disk, network, clock or environment."""
