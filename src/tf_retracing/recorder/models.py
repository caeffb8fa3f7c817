"""Reads the settings of a Keras model that a remedy depends on."""

import contextlib
from types import FrameType
from typing import Any

from tf_retracing.recorder.callers import KERAS_MODULES, outwards
from tf_retracing.recording import Build, ModelSettings, Origin


def read_settings(build: Build, start: FrameType) -> ModelSettings:
    """Return the settings of the model whose method caused a build, or the defaults if there is none."""
    if call := build.model_call:
        with contextlib.suppress(Exception):  # A subclass may have replaced anything.
            model = next(
                frame.f_locals["self"]
                for frame in outwards(start)
                if frame.f_code.co_name == call.method
                and frame.f_globals["__name__"].startswith(KERAS_MODULES)
            )
            is_training = build.function.origin is Origin.KERAS and call.method in ("fit", "train_on_batch")
            uses_xla = bool(build.xla_compiles and model.jit_compile)
            return ModelSettings(
                is_distributed=model.distribute_strategy.num_replicas_in_sync > 1,
                uses_ema=bool(getattr(getattr(model, "optimizer", None), "use_ema", False)),
                jit_compile=uses_xla,
                defaults_to_xla=uses_xla and call.keras >= (3, 0) and model._resolve_auto_jit_compile(),
                trainable=_frozen_layers_digest(model) if is_training else None,
            )
    return ModelSettings()


def _frozen_layers_digest(model: Any) -> int:
    """Hash the set of frozen layers. Trainable layers are left out, since building a model may add more."""
    return hash(frozenset(id(layer) for layer in model._flatten_layers() if not layer.trainable))
