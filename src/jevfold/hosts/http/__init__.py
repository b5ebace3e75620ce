"""The HTTP server. This file imports nothing, so that a worker loads no web framework."""
