"""One module for each format: it reads a conversation into a view, and applies edits to it."""
