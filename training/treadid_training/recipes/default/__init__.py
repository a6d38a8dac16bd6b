"""The `default` recipe: a fully connected network that starts from a closed-form solution."""
