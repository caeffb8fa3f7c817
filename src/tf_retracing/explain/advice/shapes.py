"""Advice on shapes that keep changing."""

from tf_retracing.explain.advice.advice import Advice
from tf_retracing.explain.builds import calls_of
from tf_retracing.explain.changes import Variation
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.signature import input_signature
from tf_retracing.recording import PER_REPLICA, Argument, Function, Origin

BUCKETS = "Pad the inputs to a few fixed sizes, such as powers of two, and mask the padding."


def shape(fault: Fault, function: Function) -> Advice:
    reason = "Each new shape needs a new graph."
    if function.jit_compile:
        fix = f"{BUCKETS} With a signature alone, XLA would still compile each shape."
        return Advice(reason, fix, "xla_shapes")
    if function.origin is Origin.KERAS:
        return Advice(reason, f"Give the model inputs of one rank. {BUCKETS}", "batch_shapes")
    calls, caveat = calls_of(fault.culprits), _static_sizes(fault.changes[0])
    if function.is_forwarded or _is_distributed(calls[0]):
        fix = "Give the tf.function around strategy.run input_signature=[dataset.element_spec], from the"
        fix += " distributed dataset. On a replica, read a size that varies with tf.shape."
        return Advice(reason, fix, "distributed_step")
    case = "saved_model" if function.origin is Origin.SAVED_MODEL else "batch_shapes"
    if signature := input_signature(function, calls):
        fix = declare(function, signature)
        return Advice(reason, f"{caveat} {fix}" if function.origin is Origin.USER else fix, case, signature)
    if function.reduce_retracing or function.origin is not Origin.USER:
        return Advice(reason, BUCKETS, case)
    fix = f"Use @tf.function(reduce_retracing=True), as no input_signature fits all these arguments. {caveat}"
    return Advice(reason, fix, case)


def xla_shape(fault: Fault, function: Function) -> Advice:
    reason = "XLA compiles again for each new shape, with no retrace and no warning."
    if not fault.changes:
        reason += (
            " No argument was seen to change shape: the shapes come from a dataset, or from the "
            "values of tensors."
        )
    if fault.culprits[0].is_auto_clustered:
        off = (
            "Auto-clustering is on. Take --tf_xla_auto_jit out of TF_XLA_FLAGS, "
            "or remove the call to set_jit."
        )
        return Advice(reason, f"{off} To keep it: {BUCKETS}", "xla_shapes")
    return Advice(reason, f"{BUCKETS} Or turn jit_compile off.", "xla_shapes")


def declare(function: Function, signature: str) -> str:
    if function.origin is Origin.USER:
        return f"Decorate it with:\n@tf.function(input_signature={signature})"
    return f"Wrap it once, and call the wrapper:\ntf.function(f, input_signature={signature})"


def _static_sizes(change: Variation) -> str:
    sizes = zip(*(node.shape for node in change.nodes if node.shape is not None), strict=False)
    axis = next((axis for axis, seen in enumerate(sizes) if len(set(seen)) > 1), 0)
    return (
        f"A size that varies will be None, so in place of {change.path}.shape[{axis}] use "
        f"tf.shape({change.path})[{axis}], cast to the dtype that it meets."
    )


def _is_distributed(node: Argument) -> bool:
    return node.type_name == PER_REPLICA or any(_is_distributed(child) for _, child in node.children)
