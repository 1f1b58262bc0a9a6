"""Finds existing tests that a change deletes or that lose assertions, by comparing their source."""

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
    """None for code outside any test, such as a helper or a shared table."""
    successor: Test | None
    """The new version of the test. None if it was deleted."""
    lost: list[Assertion]
    gained: list[Assertion]

    @property
    def new_path(self) -> str:
        """The path of the test's new version, or its old path if there is none."""
        return self.successor.path if self.successor else self.path

    @property
    def old(self) -> str:
        """An excerpt of the code of the lost assertions."""
        return excerpt(dict.fromkeys(each.node for each in self.lost))

    @property
    def new(self) -> str:
        """An excerpt of the code of the gained assertions."""
        return excerpt(dict.fromkeys(each.node for each in self.gained))


class EditedTests:
    """Compares the test code of all changed files at once, since a test may move from one to another."""

    def __init__(self, old: Sequence[TestCode], new: Sequence[TestCode]) -> None:
        """Pair each old test with its new version, and find the lost and gained assertions."""
        self.old_tests = [test for code in old for test in code.tests]
        self.new_tests = [test for code in new for test in code.tests]
        self.successors: dict[Test, Test] = {}
        self._match_by_name()
        self._match_by_text()
        self._untouched = {each for pair in self.successors.items() if _is_untouched(*pair) for each in pair}
        olds, news = self._paths_of_assertions(old), self._paths_of_assertions(new)
        self._paths = olds | news
        self.assertions = list(news)
        """The assertions of the new version, except in tests that the change leaves alone."""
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
        """The new tests that replace no old test."""
        successors = set(self.successors.values())
        return [test for test in self.new_tests if test not in successors]

    def __iter__(self) -> Iterator[EditedTest]:
        """Yield each test that was deleted or lost an assertion, and each file that lost one elsewhere."""
        places = dict.fromkeys((self._paths[each], each.test) for each in self._lost)
        places |= dict.fromkeys((test.path, test) for test in self.old_tests if test not in self.successors)
        for path, test in places:
            successor = self.successors.get(test) if test else None
            lost = [each for each in self._lost if (self._paths[each], each.test) == (path, test)]
            here = (successor.path, successor) if successor else (path, test)
            gained = [each for each in self.gained if (self._paths[each], each.test) == here]
            yield EditedTest(path, test, successor, lost, gained)

    def _paths_of_assertions(self, files: Sequence[TestCode]) -> dict[Assertion, str]:
        """Map each assertion in the files to its path, skipping tests that the change leaves alone."""
        return {each: code.path for code in files for each in code.assertions(but=self._untouched)}

    def _match_by_name(self) -> None:
        """Record as each old test's successor the new test with the same file, name and groups."""
        waiting: dict[object, list[Test]] = {}
        for test in self.new_tests:
            waiting.setdefault((test.path, test.name, test.groups), []).append(test)
        for test in self.old_tests:
            if found := waiting.get((test.path, test.name, test.groups)):
                self.successors[test] = found.pop(0)

    def _match_by_text(self) -> None:
        """Pair the remaining old tests, which were moved or renamed, with the most similar new ones."""
        taken = set(self.successors.values())
        free = [test for test in self.new_tests if test not in taken]
        pairs = []
        for old in self.old_tests:
            if old in self.successors:
                continue
            for new in free:
                if old.path == new.path or old.name == new.name or _body(old) == _body(new):
                    likeness = Indel.normalized_similarity(old.words, new.words) + _credit_for_name(old, new)
                    pairs.append((likeness, old, new))
        for likeness, old, new in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness >= MIN_LIKENESS and old not in self.successors and new not in taken:
                self.successors[old] = new
                taken.add(new)

    def _match_assertions(self, old: list[Assertion]) -> list[Assertion]:
        """Return the old assertions that have no new equivalent, and drop equal ones from `gained`."""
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
        """True if an old assertion was moved, or its values were extracted to variables or a table.

        If it moved to another test, that test is recorded as the successor of an old test that had none.
        """
        for new in self.gained:
            if _covers(new, old, self._values_near(new, old)):
                if old.test and new.test:
                    self.successors.setdefault(old.test, new.test)
                return True
        return False

    def _values_near(self, new: Assertion, old: Assertion) -> Counter[str]:
        """The literals in nearby tables and tests that the extra variables of `new` could hold.

        Empty if `new` is a table's row, or has no more variables than `old`.
        """
        if new.is_row or len(new.variables) <= len(old.variables):
            return Counter()
        rows = [each.values for each in self.gained if each.is_row and each.test in (None, new.test)]
        tests = [new.test] if new.test else self.written
        return sum([*rows, *(literals(test.statements) for test in tests)], Counter[str]())


def _is_untouched(old: Test, new: Test) -> bool:
    """True if a test's text and the statements around it are the same in both versions.

    What encloses a test counts, since a condition there may keep it from running.
    """
    around_old = [each.shape for each in old.roots[0].ancestors()]
    around_new = [each.shape for each in new.roots[0].ancestors()]
    return old.text == new.text and around_old == around_new


def _covers(new: Assertion, old: Assertion, nearby: Counter[str]) -> bool:
    """True if the new assertion checks all that the old one did.

    `nearby` holds literals that it may read through variables. A table's row must keep all its values. Any
    other must also keep its operators and calls, and gain no condition and no value but a string.
    """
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
    """A bonus to two tests' similarity: 1 for equal names, 0.25 if one name only adds words, else 0."""
    if old.name == new.name:
        return 1
    words = [set(_NAME_WORD.findall(test.name)) - {"test", "Test"} for test in (old, new)]
    fewer, more = sorted(words, key=len)
    return 0.25 if len(fewer) > 1 and fewer <= more else 0


def _body(test: Test) -> list[str]:
    """The words of a test's code, without its own name."""
    return [word for word in test.words if word.strip('"') != test.name]
