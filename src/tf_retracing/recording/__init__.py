"""What the recorder saw, as plain data. Never imports TensorFlow."""

from tf_retracing.recording.events import (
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
