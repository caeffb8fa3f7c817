"""Active learning with GPflow: refit after each new point."""

import gpflow
import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
X = rng.random((30, 1))
Y = np.sin(6 * X) + 0.1 * rng.normal(size=(30, 1))
x, y = tf.Variable(X, shape=[None, 1], trainable=False), tf.Variable(Y, shape=[None, 1], trainable=False)
model = gpflow.models.GPR((x, y), gpflow.kernels.Matern52())
opt = gpflow.optimizers.Scipy()
for step in range(6):
    new = rng.random((1, 1))
    X = np.vstack([X, new])
    Y = np.vstack([Y, np.sin(6 * new)])
    x.assign(X)
    y.assign(Y)
    r = opt.minimize(model.training_loss, model.trainable_variables, options={"maxiter": 10})
    print(step, round(r.fun, 3))
