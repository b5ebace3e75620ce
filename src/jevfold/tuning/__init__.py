"""Fit a judge to a user's own conversations, and check it on those that were left out."""
