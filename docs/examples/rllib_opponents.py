from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.examples.env.multi_agent import MultiAgentCartPole


def playing(opponent):
    return lambda agent, *_, **__: opponent if agent else "main"


def build():
    return (
        PPOConfig()
        .environment(MultiAgentCartPole, env_config={"num_agents": 2}, disable_env_checking=True)
        .framework("tf2", eager_tracing=True)
        .rollouts(num_rollout_workers=0)
        .training(train_batch_size=256, sgd_minibatch_size=64, num_sgd_iter=2)
        .multi_agent(
            policies={"main", "opponent"}, policies_to_train=["main"], policy_mapping_fn=playing("opponent")
        )
        .build()
    )


def add_a_policy(algo, name, weights):
    """Builds a model for each opponent, and traces it."""
    algo.add_policy(name, type(algo.get_policy("main")), policy_mapping_fn=playing(name))
    algo.set_weights({name: weights})
    return name


def load_its_weights(algo, name, weights):
    """Keeps one policy, whose graphs read the new weights."""
    algo.set_weights({"opponent": weights})
    return "opponent"
