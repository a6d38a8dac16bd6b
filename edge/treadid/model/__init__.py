"""A model: one ONNX file that turns passes into embeddings.

`runtime` loads and runs it, `metadata` is what the file says about itself, and `inputs` converts
features into what its graph reads.
"""
