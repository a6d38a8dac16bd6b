"""The scorer that a gallery fits for itself, and the measures of how well a model does."""
