"""One line for each agent framework. Each module needs its framework, which is an extra."""
