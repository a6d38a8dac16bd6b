"""Scores a crossing against the people enrolled, and sets the thresholds that a score must reach.

Start with `scorer`, which explains what a score is and how its threshold is set.
"""
