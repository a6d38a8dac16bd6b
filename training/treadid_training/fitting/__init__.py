"""What the recipes share in fitting a network.

scorer_prior    Measures what a door's scorer assumes of a network's embeddings
triplet_loss    The batch-hard triplet loss, and its optimiser
whitening       Standardises features, and whitens how they vary within a person
"""
