"""The search, on random histories with merges and commits that cannot be tested."""

import random

import pytest

from agents.bisect.judge import Observation
from agents.bisect.search import HistorySearch
from agents.workspace.repository import Repository


class KnownVerdicts:
    """Stands for running the test, whose verdict on each commit is given."""

    def __init__(self, verdicts):
        self.verdicts, self.observed = verdicts, {}

    def observe(self, commit):
        verdict = self.verdicts[commit]
        return self.observed.setdefault(commit, Observation(None, verdict, verdict == "fails"))


def import_history(folder, parents):
    """Commits with these parents, each given by its position. Returns the repository and their ids."""
    repository, stream = Repository.create(folder / "git"), ""
    for number, (first, *others) in enumerate(parents):
        stream += f"commit refs/heads/main\nmark :{number + 1}\n"
        stream += f"committer a <a@example.com> {number} +0000\ndata 0\n"
        if number:
            stream += f"from :{first + 1}\n" + "".join(f"merge :{other + 1}\n" for other in others)
    repository.git("fast-import", "--quiet", f"--export-marks={folder}/marks", stdin=stream.encode())
    return repository, (folder / "marks").read_text().split()[1::2]


def search_from(repository, verdicts, tip):
    judge = KnownVerdicts(verdicts)
    judge.observe(tip)
    search = HistorySearch(repository, judge, "fails", is_quick=False)
    return search, search.narrow(tip), judge


@pytest.mark.parametrize("seed", range(12))
def test_the_culprit_is_found_or_is_among_the_suspects(tmp_path, seed):
    rng, parents = random.Random(seed), [[None]]
    for number in range(1, 40):
        parents.append(rng.sample(range(max(number - 4, 0), number), min(number, rng.choice([1, 1, 2]))))
    ancestors = [{0}]
    for number in range(1, 40):
        ancestors.append({number}.union(*(ancestors[parent] for parent in parents[number])))
    repository, ids = import_history(tmp_path, parents)
    culprit = rng.choice(sorted(ancestors[-1] - {0}))
    skipped = rng.sample(range(1, 39), 12 * (seed % 2))
    verdicts = {ids[n]: "fails" if culprit in ancestors[n] else "passes" for n in range(40)}
    verdicts |= {ids[n]: "skipped" for n in skipped}

    search, first, _ = search_from(repository, verdicts, ids[-1])
    assert ids[culprit] in search.suspects(first)
    if not skipped or all(verdicts[ids[parent]] == "passes" for parent in parents[ids.index(first)]):
        assert first == ids[culprit]


def test_a_short_good_stretch_after_a_long_untestable_one_is_found_in_few_runs(tmp_path):
    repository, ids = import_history(tmp_path, [[number - 1] for number in range(2000)])
    verdicts = dict(zip(ids, ["skipped"] * 1200 + ["passes"] * 3 + ["fails"] * 797, strict=True))
    _, first, judge = search_from(repository, verdicts, ids[-1])
    assert first == ids[1203] and len(judge.observed) < 30
