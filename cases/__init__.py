"""The cases, one module for each. A case is plain TensorFlow that you can copy into your own program."""
