"""Measurements of speed, accuracy and reliability. `make measure` lists them."""
