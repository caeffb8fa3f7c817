"""The two fixes meant for real projects, on what their cases don't exercise."""

import numpy as np
import pytest


def trained_alone(agent, rollout, steps):
    for _ in range(steps):
        agent.learn(*rollout)
    return [variable.numpy() for variable in agent.state()]


@pytest.mark.parametrize("fix", ["state_as_arguments", "slots"])
def test_an_agent_that_leaves_and_returns_keeps_its_optimizer_state(fix):
    from tf_retracing.cases import model_addition

    twins = model_addition.make_league(3).agents
    (first, _, third), (rollout, *_) = model_addition.make_league(3)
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


def test_a_population_predicts_like_its_models_for_any_batch_with_one_trace():
    from tf_retracing.cases import predict_loop

    from tf_retracing.recorder import count_work

    models = [predict_loop.new_model() for _ in range(4)]
    population = predict_loop.Population(models[:3], predict_loop.dense_layers)
    with count_work() as counts:
        population.predict(np.ones((5, 8)))
        population.set_weights(1, models[3].get_weights())
        x = np.random.default_rng(0).normal(size=(2, 8))
        predicted = population.predict(x)

    np.testing.assert_allclose(predicted, [models[i](x) for i in (0, 3, 2)], rtol=1e-4, atol=1e-5)
    assert counts.traces == 1
