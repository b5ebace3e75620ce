"""What each agent's tools, arguments and wrappers mean."""
