"""The fixes meant for real projects, on models that their cases don't exercise."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import keras_at_least
from tf_retracing.cases import model_addition, predict_loop
from tf_retracing.recorder import count_work


class Subclassed(keras.Model):
    """It has no get_config, and its argument couldn't be stored in one."""

    def __init__(self, squash):
        super().__init__()
        self.squash, self.head = squash, keras.layers.Dense(4)

    def call(self, x):
        return self.head(self.squash(x))

    @classmethod
    def built(cls):
        model = cls(lambda x: tf.tanh(x))
        model(tf.ones([1, 8]))
        return model


def with_layers(*makers):
    return lambda: keras.Sequential([keras.Input((8,)), *(make() for make in makers), keras.layers.Dense(2)])


MODELS = {
    "Dense": with_layers(lambda: keras.layers.Dense(3, "relu")),
    "Dropout": with_layers(lambda: keras.layers.Dropout(0.5)),
    "BatchNormalization": with_layers(keras.layers.BatchNormalization),
    "LSTM": with_layers(lambda: keras.layers.Reshape((4, 2)), lambda: keras.layers.LSTM(3)),
    "subclassed": Subclassed.built,
}


def randomised(build, count):
    """Every weight differs between the models, moving statistics included."""
    rng = np.random.default_rng(0)
    models = [build() for _ in range(count)]
    for model in models:
        model.set_weights([rng.uniform(0.1, 0.6, weight.shape) for weight in model.get_weights()])
    return models


def trained_alone(agent, rollout, steps):
    for _ in range(steps):
        agent.learn(*rollout)
    return [variable.numpy() for variable in agent.state()]


@pytest.mark.parametrize("fix", ["state_as_arguments", "slots"])
@pytest.mark.parametrize("subclassed", [False, True])
def test_an_agent_that_leaves_and_returns_keeps_its_optimizer_state(fix, subclassed):
    def league():
        policy = (
            Subclassed.built
            if subclassed
            else lambda: keras.Sequential([keras.Input((8,)), keras.layers.Dense(4)])
        )
        return model_addition.new_league(
            [policy], 3, np.random.default_rng(0).random((1, 32, 8), "float32"), 0.01
        )

    twins = league().agents
    (first, _, third), (rollout, *_) = league()
    trainer, table = model_addition.Trainer(), model_addition.Slots(like=first, capacity=2)
    for team in ([first], [first, third], [third], [third, first], []):
        if fix == "slots":
            table.seat(team)
            table.learn(*rollout)
        else:
            trainer.update_for(team)(*rollout)

    for agent, twin in ((first, twins[0]), (third, twins[2])):
        for variable, expected in zip(agent.state(), trained_alone(twin, rollout, 3), strict=True):
            np.testing.assert_allclose(variable.numpy(), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("forward", "kind"), [("dense_layers", "Dense"), *(("any_layers", kind) for kind in MODELS)]
)
def test_a_population_predicts_like_its_models_for_any_batch_with_one_graph(forward, kind):
    if forward == "any_layers" and not keras_at_least("3"):
        pytest.skip("StatelessScope needs Keras 3")
    models = randomised(MODELS[kind], 4)
    population = predict_loop.Population(models[:3], getattr(predict_loop, forward))
    population.predict(np.ones((5, 8)))
    x = np.random.default_rng(0).normal(size=(2, 8)).astype("float32")
    with count_work() as counts:
        population.set_weights(1, models[3].get_weights())
        predicted = population.predict(x)

    np.testing.assert_allclose(predicted, [models[i](x) for i in (0, 3, 2)], rtol=1e-4, atol=1e-5)
    assert counts.traces == 0


@pytest.mark.parametrize("kind", MODELS)
def test_the_recommended_population_fix_takes_any_model(kind):
    def search():
        models, x = randomised(MODELS[kind], 3), np.random.default_rng(0).random((5, 8), "float32")
        mutation = [np.full_like(weight, 0.01) for weight in models[0].get_weights()]
        return predict_loop.Search(MODELS[kind], models, x, x[:, :1], [[mutation]] * 2)

    errors = predict_loop.traced_template(search())()
    np.testing.assert_allclose(errors, predict_loop.expected_errors(search()), rtol=1e-4)


class Regularised(keras.Model):
    """Always in training mode. Its dropout has a state to carry, and drops too little to change a result."""

    def __init__(self):
        super().__init__()
        self.norm, self.dropout = keras.layers.BatchNormalization(), keras.layers.Dropout(1e-9)
        self.head = keras.layers.Dense(4)
        self(tf.eye(8))

    def call(self, x):
        return self.head(self.dropout(self.norm(x, training=True), training=True))


@pytest.mark.parametrize("has_schedule", [False, True])
@pytest.mark.parametrize("fix", ["function_per_model", "state_as_arguments", "slots"])
def test_agents_keep_their_moving_statistics_and_their_place_in_a_schedule(fix, has_schedule):
    def league():
        keras.utils.set_random_seed(0)
        rate = keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5) if has_schedule else 0.1
        agents = [model_addition.Agent(0, Regularised(), keras.optimizers.Adam(rate)) for _ in range(2)]
        states = np.random.default_rng(0).random((2, 32, 8), "float32")
        return model_addition.League(agents, model_addition.new_league([], 0, states, 0).rollouts)

    weights = getattr(model_addition, fix)(league())()
    assert model_addition.case.matches(weights, model_addition.expected_weights(league()), "small")
