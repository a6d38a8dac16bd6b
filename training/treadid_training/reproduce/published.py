"""The figures that Duncanson et al. (2023) published, doi:10.3390/s23073392, in percent.

They stand beside treadid's own in the report, and are never used in place of a measurement.
Only `PUBLIC` was measured on ForceID A (184 people); the rest are from the private set of 193.
"""

from treadid_training.evaluation.figures import Figure


def _figure(mean: float, lowest_fold: float, highest_fold: float) -> Figure:
    return Figure(mean, range=(lowest_fold, highest_fold))


PUBLIC = _figure(85.57, 81.04, 90.90)  # the FCNN's accuracy on AS-AF
ALL_PRIORS = Figure(94)  # the same, on the private set, with every pass enrolled

# (subset, recipe): accuracy and macro F1
TABLE_3 = {
    ("AS-AF", "paper-fcnn"): (_figure(85.42, 80.76, 89.54), _figure(85, 80, 89)),
    ("AS-AF", "paper-cnn"): (_figure(83.12, 79.66, 87.92), _figure(83, 79, 87)),
    ("AS-AF", "paper-clstm"): (_figure(83.75, 79.18, 87.45), _figure(83, 78, 87)),
    ("AS-AF", "paper-ctnn"): (_figure(85.31, 79.69, 87.97), _figure(85, 79, 88)),
    ("AS-AF", "paper-cbilstm"): (_figure(85.33, 80.31, 88.74), _figure(85, 79, 88)),
    ("AS-SF", "paper-fcnn"): (_figure(91.88, 85.26, 97.18), _figure(92, 85, 97)),
    ("AS-SF", "paper-cnn"): (_figure(89.23, 81.92, 96.32), _figure(89, 82, 96)),
    ("AS-SF", "paper-clstm"): (_figure(89.71, 82.64, 96.45), _figure(90, 82, 96)),
    ("AS-SF", "paper-ctnn"): (_figure(91.1, 83.59, 97.88), _figure(91, 83, 98)),
    ("AS-SF", "paper-cbilstm"): (_figure(89.82, 81.84, 96.36), _figure(90, 82, 96)),
    ("PS-AF", "paper-fcnn"): (_figure(86.77, 81.68, 90.42), _figure(86, 80, 90)),
    ("PS-AF", "paper-cnn"): (_figure(80.98, 76.94, 87.74), _figure(79, 74, 88)),
    ("PS-AF", "paper-clstm"): (_figure(82.34, 77.63, 88.51), _figure(81, 76, 88)),
    ("PS-AF", "paper-ctnn"): (_figure(82.84, 78.02, 88.89), _figure(82, 76, 89)),
    ("PS-AF", "paper-cbilstm"): (_figure(85.12, 78.66, 89.66), _figure(84, 77, 89)),
    ("PS-SF", "paper-fcnn"): (_figure(91.74, 86.03, 97.43), _figure(91, 85, 97)),
    ("PS-SF", "paper-cnn"): (_figure(88.91, 79.04, 95.96), _figure(88, 78, 96)),
    ("PS-SF", "paper-clstm"): (_figure(88.65, 80.88, 95.96), _figure(88, 80, 96)),
    ("PS-SF", "paper-ctnn"): (_figure(89.99, 77.21, 95.59), _figure(90, 77, 96)),
    ("PS-SF", "paper-cbilstm"): (_figure(87.59, 79.78, 96.32), _figure(87, 79, 96)),
}

# (footwear, speeds): accuracy on AS-AF, over all five networks
TABLE_4 = {
    ("same", "fast / fast"): Figure(95.72),
    ("same", "slow / slow"): Figure(95.26),
    ("same", "preferred / preferred"): Figure(94.13),
    ("same", "slow / preferred"): Figure(92.05),
    ("same", "preferred / fast"): Figure(89.49),
    ("same", "slow / fast"): Figure(81.33),
    ("cross", "fast / fast"): Figure(83.22),
    ("cross", "slow / slow"): Figure(82.92),
    ("cross", "preferred / preferred"): Figure(82.15),
    ("cross", "slow / preferred"): Figure(78.25),
    ("cross", "preferred / fast"): Figure(71.54),
    ("cross", "slow / fast"): Figure(68.33),
    ("all", "all"): Figure(84.45),
}

# (subset, channel): accuracy over all five networks
TABLE_5 = {
    ("AS-AF", "Cx"): _figure(32.03, 20.96, 46.25),
    ("AS-AF", "Mz"): _figure(33.54, 22.05, 44.67),
    ("AS-AF", "My"): _figure(38.39, 25.22, 56.63),
    ("AS-AF", "Mx"): _figure(48.27, 36.82, 60.03),
    ("AS-AF", "Cy"): _figure(46.94, 34.89, 58.25),
    ("AS-AF", "Fx"): _figure(53.9, 35.78, 68.29),
    ("AS-AF", "Fy"): _figure(56.12, 38.42, 65.52),
    ("AS-AF", "Fz"): _figure(76.62, 66.27, 86.53),
    ("AS-AF", "all"): _figure(84.59, 79.18, 89.54),
    ("AS-SF", "Cx"): _figure(38.27, 22.8, 52.21),
    ("AS-SF", "Mz"): _figure(38.73, 26.0, 50.75),
    ("AS-SF", "My"): _figure(41.91, 20.62, 60.67),
    ("AS-SF", "Mx"): _figure(56.74, 43.18, 68.85),
    ("AS-SF", "Cy"): _figure(65.66, 47.63, 75.32),
    ("AS-SF", "Fx"): _figure(60.81, 44.57, 75.95),
    ("AS-SF", "Fy"): _figure(70.41, 55.29, 77.78),
    ("AS-SF", "Fz"): _figure(85.75, 73.86, 93.18),
    ("AS-SF", "all"): _figure(90.35, 81.84, 97.88),
    ("PS-AF", "Cx"): _figure(38.22, 26.29, 54.79),
    ("PS-AF", "Mz"): _figure(39.67, 29.31, 51.29),
    ("PS-AF", "My"): _figure(39.22, 19.4, 53.62),
    ("PS-AF", "Mx"): _figure(51.55, 29.53, 70.39),
    ("PS-AF", "Cy"): _figure(54.93, 47.2, 64.44),
    ("PS-AF", "Fx"): _figure(65.72, 45.69, 77.3),
    ("PS-AF", "Fy"): _figure(69.29, 55.56, 81.91),
    ("PS-AF", "Fz"): _figure(83.11, 72.63, 94.41),
    ("PS-AF", "all"): _figure(83.61, 76.94, 90.42),
    ("PS-SF", "Cx"): _figure(41.86, 27.21, 57.35),
    ("PS-SF", "Mz"): _figure(42.26, 21.88, 61.4),
    ("PS-SF", "My"): _figure(37.3, 19.85, 56.25),
    ("PS-SF", "Mx"): _figure(48.47, 25.37, 74.48),
    ("PS-SF", "Cy"): _figure(72.88, 59.38, 87.13),
    ("PS-SF", "Fx"): _figure(61.78, 42.28, 85.94),
    ("PS-SF", "Fy"): _figure(81.26, 63.6, 91.15),
    ("PS-SF", "Fz"): _figure(91.72, 77.21, 99.76),
    ("PS-SF", "all"): _figure(89.38, 77.21, 97.43),
}
