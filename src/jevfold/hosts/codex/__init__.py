"""Codex, whose hooks cannot edit a history, so that jevfold stands between it and the API.

`server` is a proxy that folds each request. `hook` starts it when needed, guards calls and tells
the user. `recall` is the MCP server. A conversation's name in the archive is its thread's id.
"""
