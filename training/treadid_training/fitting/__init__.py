"""What the recipes share in fitting a network."""
