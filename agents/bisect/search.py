"""Searches the history for the commit at which a test's verdict became what it is now."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from agents.bisect import commits
from agents.bisect.judge import CommitJudge, Observation
from agents.bisect.record import Verdict
from agents.workspace.repository import Repository

MIN_SAMPLES = 16
"""How many commits of the first-parent line a thorough search tests before it gives up."""
MAX_QUICK_SAMPLES = 3


class HistorySearch:
    """Chooses the commits to test, until it finds the one at which the verdict changed.

    `now` is the tip's verdict and `before` the opposite one, so the same search finds a culprit or a fix.
    """

    def __init__(self, repository: Repository, judge: CommitJudge, now: Verdict, is_quick: bool) -> None:
        self._repository, self._judge, self._is_quick = repository, judge, is_quick
        self.now: Verdict = now
        self.before: Verdict = "passes" if now == "fails" else "fails"
        self.earliest: str | None = None
        """The earliest commit with the tip's verdict that `narrow` has reached."""

    def find_before(self, commit: str) -> str | None:
        """Test a sample of the commit's ancestors, and return the first with the opposite verdict, if any."""
        for candidate in self._candidates(commit):
            if self._judge.observe(candidate).verdict == self.before:
                return candidate
        return None

    def narrow(self, commit: str) -> str:
        """Bisect down to the earliest commit with the tip's verdict, and return it.

        The line of first parents is searched first, since it is the likeliest to build. The search then
        follows any parent that has the tip's verdict, such as the branch of a merge.
        """
        while True:
            self.earliest = commit
            if not self._known_before(commit) and not self.find_before(commit):
                return commit
            self.earliest = commit = self._narrow_line(commit)
            parents = commits.parents_of(self._repository, commit)
            for parent in parents:
                if self._judge.observe(parent).verdict == self.now:
                    commit = parent
                    break
            else:
                return commit

    def suspects(self, commit: str) -> list[str]:
        """The commit and its ancestors since those with the opposite verdict. Empty if there are none."""
        known = self._known_before(commit)
        return commits.commits_since(self._repository, commit, known) if known else []

    def _known_before(self, commit: str) -> list[str]:
        """The tested commits with the opposite verdict, except this commit's descendants."""
        found = (each for each, seen in self._judge.observed.items() if seen.verdict == self.before)
        return [each for each in found if not commits.is_ancestor(self._repository, commit, each)]

    def _narrow_line(self, commit: str) -> str:
        """Find the earliest commit with the tip's verdict on this commit's line of first parents.

        An older bug, fixed since, may have failed the test with other values. So the earliest commit with
        exactly today's failure is found first, and the search goes on only if its parent fails too.
        """
        if self.now == "fails" and self._judge.observed[commit].is_same_failure:
            commit = self._bisect(commit, lambda seen: seen.is_same_failure)
        return self._bisect(commit, lambda seen: seen.verdict == self.now)

    def _bisect(self, commit: str, is_recent: Callable[[Observation], bool]) -> str:
        """Binary search of the commit's first parents, for the earliest whose run `is_recent` accepts."""
        known = self._known_before(commit)
        line = commits.commits_since(self._repository, commit, known, "--first-parent")
        while True:
            newer, older, skipped = 0, len(line), []
            for position in commits.positions_of(line, self._judge.observed):
                seen = self._judge.observed[line[position]]
                if seen.verdict == "skipped":
                    skipped.append(position)
                elif is_recent(seen):
                    newer = position
                else:
                    older = position
                    break
            self.earliest = line[newer]
            if (chosen := commits.next_position(newer, older, skipped)) is None:
                return line[newer]
            self._judge.observe(line[chosen])

    def _candidates(self, commit: str) -> Iterator[str]:
        """Yield ancestors that may have the opposite verdict: releases, then the first-parent line.

        The caller must test each before it takes the next, since the verdicts guide the choice.
        """
        releases = commits.releases(self._repository, commit)
        line = commits.commits_since(self._repository, commit, [], "--first-parent")
        if self._is_quick:
            samples = commits.at_growing_distances(releases, 2) or commits.at_growing_distances(line[1:], 8)
            for sample in samples[:MAX_QUICK_SAMPLES]:
                yield sample
                if releases and self._judge.observed[sample].verdict == "skipped":
                    break  # The test is for newer code, so older releases cannot run it either.
            return
        for candidates in (releases, line[1:]):
            yield from commits.at_growing_distances(candidates, 2)
            yield from self._where_test_first_runs(line)
        while len(tested := commits.positions_of(line, self._judge.observed)) < MIN_SAMPLES:
            if (position := commits.middle_of_widest(pairwise(tested))) is None:
                return
            yield line[position]

    def _where_test_first_runs(self, line: list[str]) -> Iterator[str]:
        """Yield commits that close in on the oldest one that can run the test.

        A feature may have worked only for a short time after it was added.
        """
        while True:
            tested = commits.positions_of(line, self._judge.observed)
            oldest = max(each for each in tested if self._judge.observed[line[each]].verdict != "skipped")
            next_skipped = min((position for position in tested if position > oldest), default=oldest)
            if (chosen := commits.middle_of_widest([(oldest, next_skipped)])) is None:
                return
            yield line[chosen]
