"""Agent loops around the Compactor, with scripted models."""
