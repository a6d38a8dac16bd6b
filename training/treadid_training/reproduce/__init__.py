"""`treadid reproduce`: the experiments of the paper, as a grid of training runs.

A cell is one fold of one experiment, and so one run. A study is a folder of finished cells.

    grid         The experiments and their cells. Start here
    study        Stores and summarises the cells' results
    estimate     How long the remaining cells will take
    runner       Trains and tests cells, here or on a Dask cluster
    published    The paper's own figures
    report       Sets the study's figures beside the paper's
"""
