"""`treadid reproduce`: the experiments of the paper, as a grid of training runs."""
