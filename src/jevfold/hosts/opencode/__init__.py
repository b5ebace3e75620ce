"""The plugin for OpenCode. Folds are stored in the archive, and applied to each request."""
