"""Plain text: lines, names, declarations, test output and tokens."""
