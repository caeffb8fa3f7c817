"""One module a scenario. Each is plain TensorFlow that can be copied into your own program."""
