"""Judges rank what is worth keeping. They share one planner, so the promises hold for each."""
