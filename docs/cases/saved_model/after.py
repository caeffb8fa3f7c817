import tempfile

import tensorflow as tf


class Scorer(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([None, 4])])
    def score(self, x):
        return tf.reduce_sum(tf.tanh(x))


scorer = Scorer()
graph = scorer.score.get_concrete_function(tf.TensorSpec([None, 4]))
with tempfile.TemporaryDirectory() as folder:
    tf.saved_model.save(scorer, folder, signatures=graph)
    loaded = tf.saved_model.load(folder)

total = 0.0
for rows in (3, 7, 5, 12, 6, 9, 20, 11):
    total += loaded.score(tf.ones([rows, 4]))
print(f"total score: {total:.1f}")
