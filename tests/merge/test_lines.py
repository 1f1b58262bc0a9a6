import random

import pytest

from merge.git_lines import merge_lines
from merge.lines import LineMerge


def edited(lines, chance):
    lines = list(lines)
    for _ in range(chance.randint(1, 2)):
        at, new = chance.randrange(len(lines)), b"new %d\n" % chance.randrange(99)
        lines[at : at + chance.randrange(3)] = chance.choice([[], [new], [new, b"}\n", b"\n"]])
    return b"".join(lines)


@pytest.mark.parametrize("seed", range(4))
def test_it_merges_what_git_merges_and_in_the_same_way(seed):
    chance = random.Random(seed)
    for _ in range(25):
        base = [chance.choice([b"\n", b"}\n", *[b"line %d\n" % number] * 3]) for number in range(20)]
        texts = b"".join(base), edited(base, chance), edited(base, chance)
        by_git, conflicts = merge_lines(*texts)
        merged = LineMerge(*texts)
        assert merged.clean == (not conflicts)
        assert conflicts or merged.text == by_git
