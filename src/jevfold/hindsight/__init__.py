"""Measure a compactor in hindsight: how much of what the agent later used is still in view?"""
