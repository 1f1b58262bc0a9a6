"""Random review rounds, with a model that edits only what it is asked to. No other line ever changes."""

import os
import random

import pytest

from bot.demo import sample
from bot.demo.model import call, says
from tests.support.world import RATINGS, edit, patch, replies

TEST = "tests/test_no_reviews.py"
GUIDES = [f"docs/guide_{number}.md" for number in range(7)]
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, int(os.getenv("SEEDS", "2"))))]


class Reviewer:
    """Plays one kind of round a method, and keeps the files that the branch should then have."""

    def __init__(self, world, chance):
        self.world, self.model, self.chance = world, world.model, chance
        guides = [call("write_file", path=path, content=f"A line of {path}.\n" * 100) for path in GUIDES]
        self.model.script("patch", patch(sample.GUARD, *guides))
        self.repo, self.issue, self.pull = world.repaired()
        self.expected, self.test = self.files(), "test_no_reviews_show_no_stars"

    def files(self):
        return {path: self.pull.read(path) for path in self.repo.git.entries(self.pull.head)}

    def rename_test(self, number):
        old, self.test = self.test, f"test_no_stars_{number}"
        self._ask(patch(self._edit(TEST, old, self.test)), "Nit: rename it.", TEST)

    def add_case(self, number):
        code = self._edit(RATINGS, "if not values", f"if not values or values == {number}")
        case = f'        self.assertEqual(stars({number}), "")\n'
        test = self._edit(TEST, f"{self.test}(self):\n", f"{self.test}(self):\n{case}")
        self._ask(patch(code, test), f"Handle {number} too, with a test.")

    def edit_guide(self, number):
        path = self.chance.choice(GUIDES)
        self.expected[path] += f"Line {number}.\n"
        self._ask(patch(call("write_file", path=path, content=self.expected[path])), "Say more.", path)

    def ask_question(self, number):
        self._ask(replies("It is the empty list."), f"Why is that, {number}?")

    def ask_reproducer(self, number):
        comment = self._edit(TEST, "import unittest\n", f"import unittest\n# Note {number}.\n")
        submit = call("submit_reproducer", command=sample.COMMAND, summary="No stars.")
        self.model.script("reproducer", says("", comment, submit))
        self._ask(replies("I was not to be asked."), "reproducer: add a note")

    def commit(self, number):
        path = self.chance.choice([RATINGS, TEST, "README.md", *GUIDES[:2]])
        self.expected[path] += f"# By a person, {number}.\n"
        self.repo.push(self.pull.branch, {path: self.expected[path]})
        self.world.settle()

    def rebase(self, number):
        self.expected[f"NEWS_{number}"] = "On main.\n"
        self.repo.push("main", {f"NEWS_{number}": "On main.\n"})
        self.world.say(self.pull, "@remend rebase")

    def _edit(self, path, old, new):
        self.expected[path] = self.expected[path].replace(old, new)
        return edit(old, new, path)

    def _ask(self, line, text, path=None):
        self.model.script("patch", line)
        before, result = self.pull.head, self.world.run(self.issue).result
        if path:
            self.pull.review(None, [(path, 1, text)])
        else:
            self.pull.comment(f"@remend {text}")
        self.world.settle()
        if (ending := self.world.run(self.issue).result) != result:
            assert (ending.outcome, ending.revised.dropped) == ("verified", []), ending.cause
            assert ending.revised.diff == self.repo.git.diff(before, self.pull.head).decode()


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_review_rounds_change_only_what_was_asked_for(world, seed):
    chance = random.Random(seed)
    reviewer = Reviewer(world, chance)
    asks = [reviewer.rename_test, reviewer.add_case, reviewer.edit_guide, reviewer.ask_reproducer]
    rounds = [*asks, reviewer.ask_question, reviewer.commit, reviewer.rebase]
    chance.shuffle(rounds)
    for number, play in enumerate([*rounds, chance.choice(asks)], 1):
        play(number)
        assert reviewer.files() == reviewer.expected, f"round {number}, {play.__name__}"
