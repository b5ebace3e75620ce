"""Fit the local judge to real conversations. Never imported to compact."""
