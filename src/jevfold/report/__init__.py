"""A plan, put so that a person can check it: as totals, unit by unit, and as a page."""
