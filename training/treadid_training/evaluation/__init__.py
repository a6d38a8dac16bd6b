"""Measuring accuracy: folds of people, the searches among them, and what those come to."""
