"""If tracing grows as a line adds variables to a library's object, the finding names that line."""

import types

import pytest

import tf_retracing

LIBRARY = """
import tensorflow as tf


def traced(function):
    return tf.function(function, autograph=False)


class Player:
    def __init__(self, width=2):
        self.skill = tf.Variable(tf.ones([width]))
        self.traced_move = None

    def move(self):
        return tf.reduce_sum(self.skill)

    def play(self):
        self.traced_move = self.traced_move or traced(self.move)
        return self.traced_move()


class League:
    def __init__(self):
        self.players = [Player()]

    def add(self, width=2):
        self.players.append(Player(width))

    def replace(self):
        self.players = [Player()]

    def season(self):
        for _ in range(12):
            self.round()

    def round(self):
        self.players[0].play()
        self.players[-1].play()


class WrappedAgain(League):
    size = 0

    def round(self):
        if self.size != len(self.players):
            self.size = len(self.players)
            self.step = traced(lambda: [player.move() for player in self.players])
        self.step()


class OneFunction(League):
    step = None

    def round(self):
        self.step = self.step or traced(lambda player: player.move())
        self.step(self.players[0])
        self.step(self.players[-1])


class SharedGraph(League):
    step = None

    def round(self):
        self.step = self.step or traced(lambda skill: tf.reduce_sum(skill))
        for player in self.players:
            self.step(player.skill.value())


class Scout:
    def find(self):
        return Player()
"""


@pytest.fixture
def arena(tmp_path):
    module = types.ModuleType("arena")
    exec(compile(LIBRARY, str(tmp_path / "site-packages" / "arena.py"), "exec"), vars(module))
    return module


def grow(league, seasons=5):
    for _ in range(seasons):
        league.season()
        league.add()  # here


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("League", "new-function"), ("WrappedAgain", "new-function"), ("OneFunction", "variable")],
)
def test_the_line_that_adds_is_named(arena, kind, cause):
    with tf_retracing.record() as report:
        grow(getattr(arena, kind)())
    [finding] = report.findings
    assert (finding.cause, finding.case, finding.traces) == (cause, "model_addition", 4)
    assert finding.source.endswith("# here")
    assert "4 calls to add()" in finding.reason
    assert "inside arena" in finding.reason


def test_a_saved_recording_names_it_too(write, explain):
    write(LIBRARY, name="site-packages/arena.py")
    write("""
        import sys
        sys.path.append("site-packages")
        import arena

        league = arena.League()
        for _ in range(5):
            league.season()
            league.add()
        """)
    [finding] = explain("program.py").report["findings"]
    assert (finding["source"], finding["case"]) == ("league.add()", "model_addition")


def a_few_additions(arena):
    grow(arena.League(), seasons=4)


def a_pool_that_is_filled_at_the_start_and_reused(arena):
    league = arena.League()
    for _ in range(5):
        league.add()
    for _ in range(12):
        league.season()
        league.players.append(league.players.pop(1))
        league.players[-1].skill.assign(league.players[0].skill)


def one_object_refitted_for_each_fold(arena):
    league, baseline = arena.League(), arena.League()
    for _ in range(5):
        league.replace()
        league.season()
        baseline.season()


def an_ensemble_of_separate_objects(arena):
    leagues = []
    for _ in range(6):
        leagues.append(arena.League())
        for league in leagues:
            league.season()


def an_ensemble_from_one_factory(arena):
    scout, players = arena.Scout(), []
    for _ in range(6):
        players.append(scout.find())
        for player in players * 12:
            player.play()


def additions_of_different_architectures(arena):
    league = arena.League()
    for width in range(3, 9):
        league.add(width)
        league.season()


def a_library_that_shares_its_graph(arena):
    grow(arena.SharedGraph(), seasons=8)


@pytest.mark.parametrize(
    "program",
    [
        a_few_additions,
        a_pool_that_is_filled_at_the_start_and_reused,
        one_object_refitted_for_each_fold,
        an_ensemble_of_separate_objects,
        an_ensemble_from_one_factory,
        additions_of_different_architectures,
        a_library_that_shares_its_graph,
    ],
)
def test_healthy(arena, program):
    with tf_retracing.record() as report:
        program(arena)
    assert report.findings == []
