"""A setting that Keras's own code read while tracing is stale once it changes, and only then."""

import gc
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_retracing
from tf_retracing.recorder import watch_builds

X = np.ones((4, 2), "float32")


def compiled(*layers, optimizer="sgd"):
    model = keras.Sequential([keras.Input((2,)), *layers, keras.layers.Dense(2)])
    model.compile(optimizer, "mse")
    return model


def after_each_epoch(action):
    return keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: action())


def test_each_setting_that_a_callback_changes_is_found_on_its_line():
    layers = keras.layers
    dropout, noise, norm = (
        layers.Dropout(0.0),
        layers.GaussianNoise(0.5),
        layers.BatchNormalization(momentum=0.5),
    )
    dense = layers.Dense(2, "relu", kernel_regularizer=keras.regularizers.L2(0.5))
    model = compiled(dropout, noise, norm, dense, optimizer=keras.optimizers.Adam(beta_1=0.5))

    def change():
        dropout.rate = 0.25  # here
        noise.stddev = norm.momentum = dense.kernel_regularizer.l2 = model.optimizer.beta_1 = 0.25
        dense.activation = keras.activations.tanh
        model.optimizer.clipnorm = 1.0

    with watch_builds() as recording, tf_retracing.record() as report:
        model.fit(X, X, epochs=3, callbacks=[after_each_epoch(change)], verbose=0)
    stale = {capture.name: capture for capture in recording.stale_captures}
    assert sorted(stale) == [
        *("Adam.beta_1", "Adam.clipnorm", "BatchNormalization.momentum", "Dense.activation"),
        *("Dropout.rate", "GaussianNoise.stddev", "L2.l2"),
    ]
    assert (stale["Dropout.rate"].traced, stale["Dropout.rate"].current) == ("0.0", "0.25")
    [finding] = report.findings
    assert (finding.cause, finding.argument) == ("stale-capture", "Dropout.rate")
    assert finding.source.endswith("# here")
    assert "model.make_train_function(force=True)" in finding.fix


def an_activation_removed_after_predict():
    model = compiled(keras.layers.Dense(2, "softmax"))
    model.predict_on_batch(X)
    model.layers[0].activation = None
    model.predict_on_batch(X)


def a_layer_in_a_nested_function_that_ran_earlier():
    layer = keras.layers.Dropout(0.5)
    inner = tf.function(lambda x: layer(x, training=True))
    outer = tf.function(lambda x: inner(x))
    inner(X)
    outer(X)
    layer.rate = 0.25
    outer(X)


def a_subclass_under_a_second_shape():
    class Sparse(keras.layers.Dropout):
        pass

    layer = Sparse(0.5)
    thin = tf.function(lambda x: layer(x, training=True))
    thin(X)
    thin(X[:1])
    layer.rate = 0.25
    thin(X[:1])


def a_recurrent_cell():
    layer = keras.layers.GRU(2, dropout=0.5)
    layer(X[None])
    encode = tf.function(lambda x: layer(x, training=True))
    encode(X[None])
    layer.cell.dropout = 0.25
    encode(X[None])


def an_optimizer_swapped_without_compile():
    model = compiled()
    model.train_on_batch(X, X)
    model.optimizer = keras.optimizers.Adam()
    model.train_on_batch(X, X)


@pytest.mark.parametrize(
    ("program", "name"),
    [
        (an_activation_removed_after_predict, "Dense.activation"),
        (a_layer_in_a_nested_function_that_ran_earlier, "Dropout.rate"),
        (a_subclass_under_a_second_shape, "Sparse.rate"),
        (a_recurrent_cell, "GRUCell.dropout"),
        (an_optimizer_swapped_without_compile, "Sequential.optimizer"),
    ],
)
def test_a_stale_setting(program, name):
    with tf_retracing.record() as report:
        program()
    assert [(finding.cause, finding.argument) for finding in report.findings] == [("stale-capture", name)]


def callbacks_that_keras_supports():
    model = compiled(keras.layers.BatchNormalization(), keras.layers.Dropout(0.5), optimizer="adam")

    def steer():
        model.optimizer.learning_rate = 0.5
        model.stop_training = False
        model.layers[1].rate = 0.5

    callbacks = [
        keras.callbacks.ReduceLROnPlateau(patience=0, min_delta=1e9),
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.5**epoch),
        keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True),
        after_each_epoch(steer),
    ]
    model.fit(X, X, validation_data=(X, X), epochs=3, callbacks=callbacks, verbose=0)


def a_gan_that_switches_trainable():
    judge = compiled(keras.layers.BatchNormalization())
    contest = compiled(keras.layers.Dense(2), judge)
    for _ in range(2):
        judge.trainable = True
        judge.train_on_batch(X, X)
        judge.trainable = False
        contest.train_on_batch(X, X)


def a_new_train_function_after_each_change():
    model = compiled(keras.layers.Dropout(0.5), keras.layers.BatchNormalization())

    def ease():
        model.layers[0].rate /= 2
        model.layers[1].momentum /= 2
        model.make_train_function(force=True)

    model.fit(X, X, validation_data=(X, X), epochs=2, callbacks=[after_each_epoch(ease)], verbose=0)


def settings_that_inference_does_not_use():
    layers = [keras.layers.GaussianDropout(0.5), keras.layers.GRU(2, dropout=0.5)]
    layers[1](X[None])
    encode = tf.function(lambda x: layers[1](layers[0](x)))
    encode(X[None])
    layers[0].rate = layers[1].cell.dropout = 0.25
    encode(X[None])


def a_change_that_is_undone_or_made_by_the_traced_code():
    layer = keras.layers.Dropout(0.5)
    thin = tf.function(lambda x: layer(x, training=True))
    thin(X)
    layer.rate = 0.25
    layer.rate = 0.5
    thin(X)

    @tf.function
    def thin_by(x, rate):
        layer.rate = rate
        return layer(x, training=True)

    for rate in (0.1, 0.2, 0.1):
        thin_by(X, rate)


@pytest.mark.parametrize(
    "program",
    [
        callbacks_that_keras_supports,
        a_gan_that_switches_trainable,
        a_new_train_function_after_each_change,
        settings_that_inference_does_not_use,
        a_change_that_is_undone_or_made_by_the_traced_code,
    ],
)
def test_no_stale_setting(program):
    with tf_retracing.record() as report:
        program()
    assert (report.findings, report.is_complete) == ([], True)


def test_keras_is_left_as_it_was_and_no_layer_is_kept_alive():
    classes = keras.layers.Dropout.__mro__
    before = [vars(kind).get("__setattr__") for kind in classes]
    with tf_retracing.record():
        layers = [keras.layers.Dropout(0.5)]
        thin = tf.function(lambda x: layers[0](x, training=True))
        thin(X)
        reference = weakref.ref(layers.pop())
        gc.collect()
        assert reference() is None
    assert [vars(kind).get("__setattr__") for kind in classes] == before
