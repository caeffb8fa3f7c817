import tensorflow as tf

# Two logical CPUs stand in for two GPUs.
[cpu] = tf.config.list_physical_devices("CPU")
halves = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(cpu, halves)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

dataset = tf.data.Dataset.from_generator(
    lambda: ([1.0] * n for n in (6, 14, 10, 24, 12, 18)),
    output_signature=tf.TensorSpec([None]),
)
batches = strategy.experimental_distribute_dataset(dataset)


@tf.function
def step(batch):
    losses = strategy.run(tf.reduce_sum, (batch,))
    return strategy.reduce("SUM", losses, axis=None)


total = sum(step(batch) for batch in batches)
print(f"total loss: {total:.1f}")
