"""The `default` recipe: a fully connected network that starts from a closed-form solution.

network              The layers. Start here
recipe               The training loop, its batches, and when it stops
closed_form          Solves the layers that are not trained
steps                One dataset's steps, in the form in which the network is fitted to them
synthesis            Invents walkers, for a dataset of few people
released_networks    The networks of releases 0.1 and 0.2, for exporting their checkpoints
"""
