"""Finds the edits to existing tests that are not harmless. Only a run can tell which kind each is."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import Indel

from agents.evidence.parsed_tests import Assertion, Test, TestCode, literals
from agents.evidence.statements import excerpt

MIN_LIKENESS = 0.6

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")


@dataclass(frozen=True)
class EditedTest:
    """A test that was deleted, or that no longer asserts all that it did."""

    path: str
    test: Test | None
    """None for what stands outside any test, such as a helper or a shared table."""
    successor: Test | None
    lost: list[Assertion]
    gained: list[Assertion]

    @property
    def new_path(self) -> str:
        return self.successor.path if self.successor else self.path

    @property
    def old(self) -> str:
        return excerpt(dict.fromkeys(each.node for each in self.lost))

    @property
    def new(self) -> str:
        return excerpt(dict.fromkeys(each.node for each in self.gained))


class EditedTests:
    """Compares the test code of all changed files at once, since a test may move from one to another."""

    def __init__(self, old: Sequence[TestCode], new: Sequence[TestCode]) -> None:
        self.old_tests = [test for code in old for test in code.tests]
        self.new_tests = [test for code in new for test in code.tests]
        self.successors: dict[Test, Test] = {}
        self._match_by_name()
        self._match_by_text()
        self._untouched = {each for pair in self.successors.items() if _is_untouched(*pair) for each in pair}
        olds, news = (
            {each: code.path for code in side for each in code.assertions(but=self._untouched)}
            for side in (old, new)
        )
        self._paths = olds | news
        self.assertions = list(news)
        """Those of the new version, but for those of tests that the change leaves alone."""
        self.gained = self.assertions
        """The assertions that no old one accounts for."""
        self._lost = self._match_assertions(list(olds))

    @cached_property
    def written(self) -> list[Test]:
        """The tests that are new, or whose code differs."""
        pairs = self.successors.items()
        same = {new for old, new in pairs if old in self._untouched or _body(old) == _body(new)}
        return [test for test in self.new_tests if test not in same]

    @cached_property
    def added(self) -> list[Test]:
        """The tests that take the place of no old one."""
        successors = set(self.successors.values())
        return [test for test in self.new_tests if test not in successors]

    def __iter__(self) -> Iterator[EditedTest]:
        places = dict.fromkeys((self._paths[each], each.test) for each in self._lost)
        places |= dict.fromkeys((test.path, test) for test in self.old_tests if test not in self.successors)
        for path, test in places:
            successor = self.successors.get(test) if test else None
            lost = [each for each in self._lost if (self._paths[each], each.test) == (path, test)]
            here = (successor.path, successor) if successor else (path, test)
            gained = [each for each in self.gained if (self._paths[each], each.test) == here]
            yield EditedTest(path, test, successor, lost, gained)

    def _match_by_name(self) -> None:
        waiting: dict[object, list[Test]] = {}
        for test in self.new_tests:
            waiting.setdefault((test.path, test.name, test.groups), []).append(test)
        for test in self.old_tests:
            if found := waiting.get((test.path, test.name, test.groups)):
                self.successors[test] = found.pop(0)

    def _match_by_text(self) -> None:
        """A test that was moved or renamed is the new one that is most like it."""
        taken = set(self.successors.values())
        free = [test for test in self.new_tests if test not in taken]
        pairs = [
            (Indel.normalized_similarity(old.words, new.words) + _credit_for_name(old, new), old, new)
            for old in self.old_tests
            if old not in self.successors
            for new in free
            if old.path == new.path or old.name == new.name or _body(old) == _body(new)
        ]
        for likeness, old, new in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness >= MIN_LIKENESS and old not in self.successors and new not in taken:
                self.successors[old] = new
                taken.add(new)

    def _match_assertions(self, old: list[Assertion]) -> list[Assertion]:
        """Takes from `gained` what stands for each old assertion, and returns those with nothing."""
        waiting: dict[object, list[Assertion]] = {}
        for assertion in self.gained:
            waiting.setdefault((assertion.test, assertion.essence), []).append(assertion)
        unmatched = []
        for assertion in old:
            successor = self.successors.get(assertion.test) if assertion.test else None
            if found := waiting.get((successor, assertion.essence)):
                found.pop(0)
            else:
                unmatched.append(assertion)
        left = {assertion for found in waiting.values() for assertion in found}
        self.gained = [assertion for assertion in self.gained if assertion in left]
        return [assertion for assertion in unmatched if not self._is_kept(assertion)]

    def _is_kept(self, old: Assertion) -> bool:
        """Whether it was moved, or its values were taken out into variables or a table."""
        for new in self.gained:
            if _covers(new, old, self._values_near(new, old)):
                if old.test and new.test:
                    self.successors.setdefault(old.test, new.test)
                return True
        return False

    def _values_near(self, new: Assertion, old: Assertion) -> Counter[str]:
        """The values that `new` can be given from outside itself."""
        if new.is_row or len(new.variables) <= len(old.variables):
            return Counter()
        rows = [each.values for each in self.gained if each.is_row and each.test in (None, new.test)]
        tests = [new.test] if new.test else self.written
        return sum([*rows, *(literals(test.statements) for test in tests)], Counter[str]())


def _is_untouched(old: Test, new: Test) -> bool:
    """What stands around a test counts too, since a condition there may keep it from running."""
    around = [[each.shape for each in test.roots[0].ancestors()] for test in (old, new)]
    return old.text == new.text and around[0] == around[1]


def _covers(new: Assertion, old: Assertion, nearby: Counter[str]) -> bool:
    if old.is_row:
        return new.is_row and old.values <= new.values
    # A string that is added may be a message. An added number may be a tolerance.
    added_values = [value for value in new.values - old.values if not value.startswith('"')]
    return (
        not new.is_row
        and not added_values
        and new.words == old.words
        and new.guards <= old.guards
        and len(new.variables) >= len(old.variables)
        and old.values <= new.values + nearby
    )


def _credit_for_name(old: Test, new: Test) -> float:
    """A test that is rewritten often keeps its name, or gains or loses a word of it."""
    fewer, more = sorted(
        (set(_NAME_WORD.findall(test.name)) - {"test", "Test"} for test in (old, new)), key=len
    )
    return 1 if old.name == new.name else 0.25 if len(fewer) > 1 and fewer <= more else 0


def _body(test: Test) -> list[str]:
    return [word for word in test.words if word.strip('"') != test.name]
