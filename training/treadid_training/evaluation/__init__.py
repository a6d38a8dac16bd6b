"""Measures accuracy: each person's passes are searched for in a gallery of their fold's people.

held_out    `train --report`: the new model against the shipped one
systems     What can be evaluated: a model, a recipe, or a user's own embeddings
protocol    Embeds each fold's passes and makes the searches. Start here
results     The searches that were made, with their figures and warnings
figures     Means over folds, bootstrap intervals, and the DET curve
folds       Which people are in each fold, and which passes are enrolled or queried
"""
