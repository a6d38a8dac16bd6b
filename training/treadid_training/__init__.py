"""Trains networks on a dataset, measures their accuracy, and writes reports.

    commands, api    The commands, and the Python functions that they call
    bench_peer       The torch network that `treadid bench` compares with
    reproduce/       The paper's experiments
    default/         Rebuilding the model that ships with treadid
    reports/         HTML reports, their plots, and the methods paragraph
    pretrained       A door's model of a network that was trained elsewhere
    evaluation/      Folds, searches, and accuracy with confidence intervals
    trainer          Running a recipe from start to end
    checkpoint       Saving and loading a run
    recipes/         Each network, with the loop that trains it. A new network goes here
    fitting/         What recipes share: the triplet loss, whitening, and the scorer's prior
    data, progress   Loading, combining and splitting datasets; the status line

No module imports from a line above its own. Importing torch takes seconds, so it is put off
until something is trained or exported.
"""
