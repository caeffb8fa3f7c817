import tensorflow as tf

keras = tf.keras
keras.utils.set_random_seed(0)
texts = tf.ragged.range([1] * 6, [4, 5, 6, 7, 8, 9])
batches = tf.data.Dataset.from_tensor_slices(texts).batch(1)
batches = batches.map(lambda x: (x.to_tensor(), [[1.0]]))

ids = keras.Input((None,), dtype="int32")
words = keras.layers.Embedding(9, 8, mask_zero=True)(ids)
mean = keras.layers.GlobalAveragePooling1D()(words)
model = keras.Model(ids, keras.layers.Dense(1)(mean))
# On a GPU, Keras 3's default is the same as True.
model.compile("sgd", "mse", jit_compile=True)
model.optimizer.build(model.trainable_variables)

model.fit(batches, shuffle=False, verbose=0)
print(f"{model.predict(batches, verbose=0).mean():.3f}")
