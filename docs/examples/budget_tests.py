import pytest
import tensorflow as tf


@tf.function(input_signature=[tf.TensorSpec([None, 3])])
def row_sums(batch):
    return tf.reduce_sum(batch, axis=1)


@pytest.mark.trace_budget(retraces=0)
def test_any_batch_size_shares_one_trace():
    for rows in range(1, 8):
        row_sums(tf.ones([rows, 3]))


def test_a_warm_function_never_traces(trace_budget):
    row_sums(tf.ones([1, 3]))
    with trace_budget(traces=0):
        row_sums(tf.ones([50, 3]))
