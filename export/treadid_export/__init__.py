"""Writes the ONNX files that the device runs.

`model_file` makes a model from a torch network, `foreign` adapts an ONNX file that was made
elsewhere, and `quantisation` shrinks either. `scoring_graphs` defines the scorer's own graphs.
"""
