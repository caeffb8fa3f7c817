"""What `explain` and `fix` should make of each driver. README.md says what the packages' authors did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    cause: str
    file: str
    source: str  # Part of the line that it names.
    advice: str  # A pattern.
    argument: str | None = None
    edit: str | None = None  # Part of the edit that cures it. None where the design has to change.
    is_cheap: bool = False  # `fix` may then spend no run on it, which depends on the machine's speed.


@dataclass(frozen=True)
class Program:
    # Installed beside the driver, as their maintainer would have them, so that `fix` may edit them.
    packages: tuple[str, ...]
    findings: tuple[Finding, ...]
    arguments: tuple[str, ...] = ()
    next_arguments: tuple[str, ...] = ()  # For a run of the edited package that `fix` never tried.


def new_shape(file, source, argument, is_cheap=False):
    """A signature would refuse every model but the driver's."""
    return Finding("shape", file, source, "reduce_retracing", argument, "reduce_retracing=True", is_cheap)


def new_dataset(source):
    return Finding("new-dataset", "mtcnn/mtcnn.py", source, "predict_on_batch", edit="quick_predict(")


SCIPY_MINIMIZE = Finding("new-function", "gpflow/optimizers/scipy.py", "loss, grad = _tf_eval(", r"\bcache")
GRAD_CAM = "xplique/attributions/grad_cam.py"
NEW_ACQUISITION = Finding(
    "new-function", "trieste/acquisition/combination.py", "fn(at) for", "cache|reuse|keep"
)

PROGRAMS = {
    "gpflow_refit": Program(("gpflow==2.8.1",), (SCIPY_MINIMIZE,)),
    "mtcnn_album": Program(
        ("mtcnn==0.1.1",),
        (new_dataset("_pnet.predict("), new_dataset("_rnet.predict("), new_dataset("_onet.predict(")),
        arguments=("96",),
        next_arguments=("200",),
    ),
    "tf_explain_classes": Program(
        ("tf-explain==0.2.1",),
        (
            Finding(
                "python-value",
                "tf_explain/core/grad_cam.py",
                "= GradCAM.get_gradients_and_filters(",
                advice="tensor",
                argument="class_index",
                edit="tf.constant(class_index",
            ),
        ),
        arguments=("6",),
        next_arguments=("9",),
    ),
    "tf_explain_requests": Program(
        ("tf-explain==0.3.1",),
        (
            Finding(
                "object-identity",
                "tf_explain/core/vanilla_gradients.py",
                "self.compute_gradients(",
                advice="build.* once",
                argument="model",
            ),
        ),
    ),
    # The sum has two terms, and each is made again at every step.
    "trieste_search": Program(
        ("trieste==0.10.0", "gpflow==2.8.1", "gpflux==0.4.2"),
        (SCIPY_MINIMIZE, NEW_ACQUISITION, NEW_ACQUISITION),
    ),
    "xplique_requests": Program(
        ("xplique==1.3.3",),
        (
            new_shape("xplique/commons/operators_operations.py", "operator(model, x, y)", "inputs"),
            new_shape(GRAD_CAM, "GradCAM._gradient(", "inputs", is_cheap=True),
            new_shape(GRAD_CAM, "self._compute_weights(", "feature_maps_gradients", is_cheap=True),
            new_shape(GRAD_CAM, "GradCAM._apply_weights(", "weights", is_cheap=True),
        ),
        arguments=("4",),
        next_arguments=("8",),
    ),
}
