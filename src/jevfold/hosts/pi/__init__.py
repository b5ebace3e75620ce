"""The extension for pi. Folds are stored as context edits in the session file."""
