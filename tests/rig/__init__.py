"""The real Claude Code client, driven against a scripted Messages API on loopback."""
