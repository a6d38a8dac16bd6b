"""The HTML reports, with their CSV files, plots and methods paragraph.

accuracy      The report of `evaluate`
comparison    The report of `train`
methods       The paragraph that describes how the figures were measured
plots         Match curves, DET curves, score distributions and learning curves
page          Writes tables and plots into the template, report.html

The report of `reproduce` is made from the same pieces, in reproduce/report.py.
"""
