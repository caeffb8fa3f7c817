"""A multi-agent trainer adds and removes Keras models, and wraps its update again after each change."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass

STEPS_BETWEEN_CHANGES = 5
ARCHITECTURES = [(32, 32), (48, 24, 12)]


@dataclass(eq=False)
class Agent:
    """A Keras model with its own optimizer. Agents of one `kind` differ only in their variables."""

    kind: Hashable
    model: keras.Model
    optimizer: keras.optimizers.Optimizer

    def __post_init__(self) -> None:
        self.optimizer.build(self.model.trainable_variables)  # Before any trace, or each one is doubled.

    def learn(self, states: tf.Tensor, actions: tf.Tensor, returns: tf.Tensor) -> None:
        """One policy-gradient step."""
        with tf.GradientTape() as tape:
            surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(actions, self.model(states))
            loss = tf.reduce_mean(surprise * returns)
        variables = self.model.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))

    def state(self) -> list[tf.Variable]:
        """Every variable that a step reads or writes."""
        moments = self.optimizer.variables
        if callable(moments):  # Keras 2, which also leaves out the learning rate.
            return [*self.model.variables, *moments(), self.optimizer.learning_rate]
        return [variable.value for variable in (*self.model.variables, *moments)]

    def clone(self) -> "Agent":
        optimizer = type(self.optimizer).from_config(self.optimizer.get_config())
        return Agent(self.kind, keras.models.clone_model(self.model), optimizer)


class League(NamedTuple):
    agents: list[Agent]
    rollouts: list[tuple[tf.Tensor, ...]]


def make_league(models: int) -> League:
    keras.utils.set_random_seed(0)
    agents = []
    for i in range(models):
        widths = ARCHITECTURES[i % len(ARCHITECTURES)]
        hidden = [keras.layers.Dense(width, activation="tanh") for width in widths]
        model = keras.Sequential([keras.Input((8,)), *hidden, keras.layers.Dense(4)])
        agents.append(Agent(widths, model, keras.optimizers.Adam(0.001 * (1 + i % 3))))
    rng = np.random.default_rng(0)
    states = rng.normal(size=(STEPS_BETWEEN_CHANGES, 32, 8)).astype("float32")
    actions = rng.integers(4, size=(STEPS_BETWEEN_CHANGES, 32))
    rollouts = zip(states, actions, np.sin(states[..., 0]))
    return League(agents, [tuple(map(tf.constant, rollout)) for rollout in rollouts])


def play(league: League, update_for: Callable[[list[Agent]], Callable[..., Any]]) -> Pass:
    """Add the agents one by one, then remove the first. After each change, get an update and train."""
    agents = league.agents
    teams = [*(agents[: i + 1] for i in range(len(agents))), agents[1:]]

    def run() -> list[list[np.ndarray]]:
        for team in teams:
            update = update_for(team)
            for rollout in league.rollouts:
                update(*rollout)
        update_for([])  # Everyone leaves.
        return [agent.model.get_weights() for agent in agents]

    return run


def call_each(steps: list[Callable[..., Any]]) -> Callable[..., None]:
    def update(states: tf.Tensor, actions: tf.Tensor, returns: tf.Tensor) -> None:
        for step in steps:
            step(states, actions, returns)

    return update


def expected_weights(league: League) -> list[list[np.ndarray]]:
    """Agents don't interact, so train each alone for as many rounds as it is on the team."""
    for i, agent in enumerate(league.agents):
        for rollout in league.rollouts * (len(league.agents) - i + (i > 0)):
            agent.learn(*rollout)
    return [agent.model.get_weights() for agent in league.agents]


case = Case(
    unit="models",
    sizes=(1, 3, 8, 16),
    default_size=3,
    demo_size=4,
    max_size=64,
    inputs=make_league,
    reference=expected_weights,
)


@case.variant("bad", traces=lambda n: n + 1)
def wrap_again(league: League) -> Pass:
    """Wrap the team's update in a new tf.function after each change. Each trace covers every model."""
    return play(league, lambda team: tf.function(call_each([agent.learn for agent in team])))


@case.variant("fix", traces=lambda n: n)
def function_per_model(league: League) -> Pass:
    """Give each agent its own tf.function when it joins, and loop over them in Python."""
    steps: dict[Agent, Callable[..., Any]] = {}

    def update_for(team: list[Agent]) -> Callable[..., None]:
        nonlocal steps
        steps = {agent: steps.get(agent) or tf.function(agent.learn) for agent in team}
        return call_each(list(steps.values()))

    return play(league, update_for)


def shared_step(template: Agent, state_of: Callable[[Agent], list[tf.Variable]]) -> Callable[..., None]:
    """A step for any agent like the template: load its variables, learn, and store them back."""
    scratch = state_of(template)

    @tf.function(autograph=False)  # Variables of the same shapes share one trace.
    def step(state: list[tf.Variable], *batch: tf.Tensor) -> None:
        for copy, variable in zip(scratch, state):
            copy.assign(variable)
        template.learn(*batch)
        for copy, variable in zip(scratch, state):
            variable.assign(copy)

    return step


class Trainer:
    """Trains any team with one trace for each kind of agent. Each agent keeps its own variables."""

    def __init__(self, state_of: Callable[[Agent], list[tf.Variable]] = Agent.state) -> None:
        self._state_of = state_of
        self._steps: dict[Hashable, Callable[..., None]] = {}

    def update_for(self, team: list[Agent]) -> Callable[..., None]:
        for agent in team:
            if agent.kind not in self._steps:
                self._steps[agent.kind] = shared_step(agent.clone(), self._state_of)
        members = [(self._steps[agent.kind], self._state_of(agent)) for agent in team]

        def update(*batch: tf.Tensor) -> None:
            for step, state in members:
                step(state, *batch)

        return update


@case.variant("fix", traces=lambda n: min(n, len(ARCHITECTURES)))
def state_as_arguments(league: League) -> Pass:
    """One function for each architecture, which takes an agent's variables as arguments."""
    return play(league, Trainer().update_for)


class Slots:
    """Holds the state of agents of one kind in the rows of preallocated variables, and trains them all.

    A seated agent's own variables are out of date until `read` or until it leaves.
    """

    def __init__(self, like: Agent, capacity: int) -> None:
        self._template = like.clone()
        self._seats: list[Agent | None] = [None] * capacity
        self._rows = [tf.Variable(tf.zeros([capacity, *v.shape], v.dtype)) for v in like.state()]
        self._taken = tf.Variable([], shape=[None], dtype=tf.int32)
        self.learn = tf.function(self._learn, autograph=False)

    def seat(self, team: list[Agent]) -> None:
        """Make `team` the agents that `learn` trains."""
        if len(team) > len(self._seats):
            raise ValueError(f"{len(team)} agents don't fit in {len(self._seats)} slots")
        for slot, agent in enumerate(self._seats):
            if agent is not None and agent not in team:
                self.read(agent)
                self._seats[slot] = None
        for agent in team:
            if agent not in self._seats:
                slot = self._seats.index(None)
                self._seats[slot] = agent
                self._store(agent, slot)
        self._taken.assign(np.array([self._seats.index(agent) for agent in team], "int32"))

    def read(self, agent: Agent) -> None:
        """Bring a seated agent's model and optimizer up to date."""
        self._load(agent, self._seats.index(agent))

    def _load(self, agent: Agent, slot: tf.Tensor | int) -> None:
        for variable, rows in zip(agent.state(), self._rows):
            variable.assign(rows.sparse_read(slot), read_value=False)

    def _store(self, agent: Agent, slot: tf.Tensor | int) -> None:
        for variable, rows in zip(agent.state(), self._rows):
            tf.raw_ops.ResourceScatterUpdate(resource=rows.handle, indices=slot, updates=variable)

    def _learn(self, *batch: tf.Tensor) -> None:
        def learn_one(i: tf.Tensor) -> list[tf.Tensor]:
            slot = self._taken.sparse_read(i)
            self._load(self._template, slot)
            self._template.learn(*batch)
            self._store(self._template, slot)
            return [i + 1]

        tf.while_loop(lambda i: i < tf.size(self._taken), learn_one, [0], parallel_iterations=1)


@case.variant("fix", traces=lambda n: min(n, len(ARCHITECTURES)), best=True)
def slots(league: League) -> Pass:
    """Preallocate slots for each architecture, and loop over the taken ones inside the graph."""
    tables: dict[Hashable, Slots] = {}

    def update_for(team: list[Agent]) -> Callable[..., None]:
        for agent in team:
            if agent.kind not in tables:
                tables[agent.kind] = Slots(like=agent, capacity=len(league.agents))
        for kind, table in tables.items():
            table.seat([agent for agent in team if agent.kind == kind])
        return call_each([table.learn for table in tables.values()])

    return play(league, update_for)


@case.variant("myth", traces=lambda n: n + 1)
def input_signature(league: League) -> Pass:
    """Add an input_signature to the new tf.function."""
    signature = [tf.TensorSpec([None, 8]), tf.TensorSpec([None], tf.int64), tf.TensorSpec([None])]

    def update_for(team: list[Agent]) -> Callable[..., None]:
        return tf.function(call_each([agent.learn for agent in team]), input_signature=signature)

    return play(league, update_for)


@case.variant("trap", traces=1)
def wrap_once(league: League) -> Pass:
    """Wrap once and change the list afterwards. Only the first model ever trains."""
    steps: list[Callable[..., Any]] = []
    update = tf.function(call_each(steps))

    def update_for(team: list[Agent]) -> Callable[..., None]:
        steps[:] = [agent.learn for agent in team]
        return update

    return play(league, update_for)


@case.variant("trap", traces=lambda n: min(n, len(ARCHITECTURES)))
def shared_optimizer(league: League) -> Pass:
    """Pass only the model's variables to the shared function. Agents then share one optimizer's state."""
    trainer = Trainer(state_of=lambda agent: agent.state()[: len(agent.model.variables)])
    return play(league, trainer.update_for)


@case.variant("baseline", traces=0)
def eager(league: League) -> Pass:
    """No tf.function."""
    return play(league, lambda team: call_each([agent.learn for agent in team]))
