"""Spends the budget and keeps the promises. Pure: a history and a ranking in, a plan out."""
