"""After any edit, a verdict with a warm cache agrees with a cold one, and with a plain run of the tests.

EDITS=50 makes each history longer, and SEEDS=10 tries more of them.
"""

import os
import random

import pytest

from agents.environments import Environment, RepoConfig
from agents.evidence import gather
from agents.sandbox import Sandbox
from agents.workspace.eviction import remove
from tests.support.environments import needs, offline_options
from tests.support.histories import CMake, JavaScript, Python, State
from tests.support.repos import add_commit, make_repository

EDITS = int(os.environ.get("EDITS", "3"))
SEEDS = int(os.environ.get("SEEDS", "1"))
VARIABLES = ({"MODE": "on"}, {})


class History:
    def __init__(self, kind, folder):
        self.folder = folder
        self.outage = folder / "outage"
        self.set_outage(False)
        self.project = kind(self.outage)
        self.state = State()
        self.repository, self.base = make_repository(folder / "git", self.project.files(self.state))
        self.sandboxes = [Sandbox(offline_options(each, read_only=[self.outage])) for each in VARIABLES]
        self.setting = 0  # which of the variables and sandboxes are in use
        self._plain_runs = {}

    def set_outage(self, on):
        """The file keeps its size and time, so that no cache key shows the outage."""
        self.outage.write_text(str(int(on)))
        os.utime(self.outage, (0, 0))

    def commit(self, state):
        gone = dict.fromkeys(self.project.files(self.state))
        return add_commit(self.repository, self.base, gone | self.project.files(state))

    def verify(self, head, cache):
        config, sandbox = RepoConfig.model_validate(self.project.config), self.sandboxes[self.setting]
        with Environment(self.repository, self.base, config, sandbox, self.folder / cache) as environment:
            return gather(environment, head)

    def failing(self, state):
        if (key := (repr(state), self.setting)) not in self._plain_runs:
            self._plain_runs[key] = self.project.plain_run(
                state, self.folder / "plain", VARIABLES[self.setting]
            )
            remove(self.folder / "plain")
        return self._plain_runs[key]


def verdict(evidence):
    warnings = sorted((warning.kind, warning.path or "") for warning in evidence.warnings)
    return evidence.outcome, sorted(evidence.tests), warnings


@pytest.mark.slow
@pytest.mark.timeout(100 * EDITS)
@pytest.mark.parametrize(
    "kind",
    [Python, pytest.param(JavaScript, marks=needs("node")), pytest.param(CMake, marks=needs("cmake", "cc"))],
)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_cache_never_changes_a_verdict_and_no_newly_failing_change_passes(tmp_path, kind, seed):
    chance, history = random.Random(f"{kind.__name__} {seed}"), History(kind, tmp_path)
    for number in range(EDITS):
        state, edit = history.state.edited(chance)
        if state == history.state:
            state, edit = State(state.actual, state.expected, state.comment + 1), "comment"
        head = history.commit(state)
        event = chance.choice(["none"] * 4 + ["outage", "variables"])
        if event != "none":  # fill the cache under conditions that then change
            history.set_outage(event == "outage")
            history.verify(head, "warm")
            history.set_outage(False)
            history.setting ^= event == "variables"

        warm, cold = history.verify(head, "warm"), history.verify(head, "cold")
        remove(tmp_path / "cold")
        before, after = history.failing(history.state), history.failing(state)
        print(
            f"edit {number}: {edit}; event: {event}; newly failing: {sorted(after - before)}; {warm.outcome}"
        )
        assert not cold.problem, cold.problem
        assert verdict(warm) == verdict(cold), (warm.cause, cold.cause)
        if after - before:
            assert warm.outcome == "unverified"
        elif not after and state.expected == history.state.expected:  # so refusing everything does not pass
            assert warm.outcome != "unverified", warm.cause

        if len(after) <= len(before) or chance.random() < 0.3:  # some broken changes are merged too
            history.state, history.base = state, head
