"""What the recorder saw, as plain data. Never imports TensorFlow."""

from tf_retracing.recording.events import (
    PER_REPLICA,
    Argument,
    Build,
    Function,
    Kind,
    ModelCall,
    Origin,
    RaggedLayout,
    Recording,
    Shape,
    Site,
)

__all__ = [
    "PER_REPLICA",
    "Argument",
    "Build",
    "Function",
    "Kind",
    "ModelCall",
    "Origin",
    "RaggedLayout",
    "Recording",
    "Shape",
    "Site",
]
