import os
import subprocess
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1, kernel_initializer="ones")])
predict = tf.function(lambda x: tf.reduce_sum(model(x)))
print([float(predict(tf.ones((n, 2)))) for n in range(2, 10)])
model.save_weights("best.weights.h5")
tf.train.Checkpoint(step=tf.Variable(1)).write("runs/last")
subprocess.run("echo done >> history.txt; mv queue taken", shell=True, check=True)
print(sorted(os.listdir("taken")))
