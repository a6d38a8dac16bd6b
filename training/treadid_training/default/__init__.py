"""The model that treadid uses by default. Its network and training are in recipes/default/."""
