"""A multi-agent trainer adds and removes Keras models, and wraps its update again after each change."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import dense_net, normal

ACTIONS = 4
ARCHITECTURES = 2


@dataclass(eq=False)
class Agent:
    """A Keras model with its own optimizer. Agents of one `kind` differ only in their variables."""

    kind: Hashable
    model: keras.Model
    optimizer: keras.optimizers.Optimizer

    def __post_init__(self) -> None:
        self.optimizer.build(self.model.trainable_variables)  # Before any trace, or each one is doubled.

    def learn(self, states: tf.Tensor, actions: tf.Tensor, returns: tf.Tensor) -> None:
        """Take one policy-gradient step."""
        with tf.GradientTape() as tape:
            surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(actions, self.model(states))
            loss = tf.reduce_mean(surprise * returns)
        variables = self.model.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))

    def state(self) -> list[tf.Variable]:
        """Return every variable that a step reads or writes."""
        moments = self.optimizer.variables
        if callable(moments):  # Keras 2, which also leaves out the learning rate.
            return [*self.model.variables, *moments(), self.optimizer.learning_rate]
        return [variable.value for variable in (*self.model.variables, *moments)]


class League(NamedTuple):
    """The agents that will join the team, and the rollouts to train them on."""

    agents: list[Agent]
    rollouts: list[tuple[tf.Tensor, ...]]  # One for each step between two changes.


class WidePolicy(keras.Model):
    """A subclassed policy network."""

    def __init__(self, observations: int) -> None:
        super().__init__()
        self.hidden = [keras.layers.Dense(512, activation="tanh") for _ in range(2)]
        self.head = keras.layers.Dense(ACTIONS)
        self(tf.zeros([1, observations]))  # Makes the weights.

    def call(self, states: tf.Tensor) -> tf.Tensor:
        """Return the logits of the actions."""
        for layer in self.hidden:
            states = layer(states)
        return self.head(states)


def new_league(
    policies: list[Callable[[], keras.Model]], size: int, states: np.ndarray, rate: float
) -> League:
    """Return agents that use the policies in turn. `states` is (steps, rows, observations)."""
    keras.utils.set_random_seed(0)
    agents = []
    for i in range(size):
        optimizer = keras.optimizers.Adam(rate * (1 + i % 3))
        optimizer.jit_compile = False  # Keras 2 would turn XLA on for a GPU.
        agents.append(Agent(i % len(policies), policies[i % len(policies)](), optimizer))
    actions = np.random.default_rng(0).integers(ACTIONS, size=states.shape[:2])
    rollouts = zip(states, actions, np.sin(states[..., 0]) ** 2)
    return League(agents, [tuple(map(tf.constant, rollout)) for rollout in rollouts])


def make_league(models: int) -> League:
    """Return the small workload: two kinds of tiny policy."""
    policies = [
        lambda: dense_net(8, (32, 32), ACTIONS, "tanh"),
        lambda: dense_net(8, (48, 24, 12), ACTIONS, "tanh"),
    ]
    return new_league(policies, models, normal(5, 32, 8), rate=0.001)


def make_real_league(models: int) -> League:
    """Return the real workload: a Sequential policy and a subclassed one."""
    policies = [lambda: dense_net(64, (256, 256), ACTIONS, "tanh"), lambda: WidePolicy(64)]
    return new_league(policies, models, normal(30, 64, 64), rate=0.0001)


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
    """Return an update that calls each of the steps in a Python loop."""

    def update(states: tf.Tensor, actions: tf.Tensor, returns: tf.Tensor) -> None:
        for step in steps:
            step(states, actions, returns)

    return update


def expected_weights(league: League) -> list[list[np.ndarray]]:
    """Compute the right weights. Agents don't interact, so each is trained alone."""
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
    real=RealWorkload(
        summary="256×256 policies and subclassed 512×512 ones, with 30 steps between changes",
        unit="models",
        size=6,
        inputs=make_real_league,
        tolerance=0.001,
    ),
)


@case.variant("bad", traces=lambda n: n + 1)
def wrap_again(league: League) -> Pass:
    """Wrap the team's update in a new tf.function after each change. Each trace covers every model."""
    return play(league, lambda team: tf.function(call_each([agent.learn for agent in team])))


@case.variant("fix", traces=lambda n: n, best=True)
def function_per_model(league: League) -> Pass:
    """Give each agent its own tf.function when it joins, and loop over them in Python."""
    step_of = cache(lambda agent: tf.function(agent.learn))
    return play(league, lambda team: call_each([step_of(agent) for agent in team]))


@contextmanager
def restoring(variables: list[tf.Variable]) -> Iterator[None]:
    """In a graph, put the variables back as they were once the block's operations have run."""
    saved = [variable.read_value() for variable in variables]
    yield
    for variable, value in zip(variables, saved):
        variable.assign(value)


def shared_step(template: Agent, state_of: Callable[[Agent], list[tf.Variable]]) -> Callable[..., None]:
    """Return a step for any agent like the template. It loads the variables, learns and stores them."""
    scratch = state_of(template)

    @tf.function(autograph=False)  # Variables of the same shapes share one trace.
    def step(state: list[tf.Variable], *batch: tf.Tensor) -> None:
        with restoring(scratch):
            for copy, variable in zip(scratch, state):
                copy.assign(variable)
            template.learn(*batch)
            learnt = [copy.read_value() for copy in scratch]
        for copy, variable, value in zip(scratch, state, learnt):
            # The agent may be the template itself, which TensorFlow can't know. So restore first.
            with tf.control_dependencies([copy.read_value()]):
                variable.assign(value)

    return step


class Trainer:
    """Trains any team with one trace for each kind of agent. Each agent keeps its own variables."""

    def __init__(self, state_of: Callable[[Agent], list[tf.Variable]] = Agent.state) -> None:
        self._state_of = state_of
        self._steps: dict[Hashable, Callable[..., None]] = {}

    def update_for(self, team: list[Agent]) -> Callable[..., None]:
        """Return the function that trains this team."""
        for agent in team:
            if agent.kind not in self._steps:
                self._steps[agent.kind] = shared_step(agent, self._state_of)
        members = [(self._steps[agent.kind], self._state_of(agent)) for agent in team]

        def update(*batch: tf.Tensor) -> None:
            for step, state in members:
                step(state, *batch)

        return update


@case.variant("fix", traces=lambda n: min(n, ARCHITECTURES))
def state_as_arguments(league: League) -> Pass:
    """Use one function for each architecture, which takes an agent's variables as arguments."""
    return play(league, Trainer().update_for)


class Slots:
    """Holds the state of agents of one kind in the rows of preallocated variables, and trains them all.

    A seated agent's own variables are out of date until `read` or until it leaves.
    """

    def __init__(self, like: Agent, capacity: int) -> None:
        self._template = like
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

        with restoring(self._template.state()):
            tf.while_loop(lambda i: i < tf.size(self._taken), learn_one, [0], parallel_iterations=1)


@case.variant("fix", traces=lambda n: min(n, ARCHITECTURES))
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
    observations = league.rollouts[0][0].shape[1]
    signature = [tf.TensorSpec([None, observations]), tf.TensorSpec([None], tf.int64), tf.TensorSpec([None])]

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


@case.variant("trap", traces=lambda n: min(n, ARCHITECTURES))
def shared_optimizer(league: League) -> Pass:
    """Pass only the model's variables to the shared function. Agents then share one optimizer's state."""
    trainer = Trainer(state_of=lambda agent: agent.state()[: len(agent.model.variables)])
    return play(league, trainer.update_for)


@case.variant("baseline", traces=0)
def eager(league: League) -> Pass:
    """No tf.function."""
    return play(league, lambda team: call_each([agent.learn for agent in team]))
