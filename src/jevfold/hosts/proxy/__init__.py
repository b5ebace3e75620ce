"""A reverse proxy that gives the Compactor to any client of a model's API."""
