"""The HTML reports, with their CSV files, plots and methods paragraph."""
