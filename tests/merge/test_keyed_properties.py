"""Random data files and changelogs, edited at random by two sides, against a merge of plain dicts."""

import configparser
import itertools
import json
import random
import re
import tomllib
from xml.etree import ElementTree

import pytest
import yaml

from merge import merge_file

ROUNDS = 30


def lines(line, head="", foot=""):
    return lambda data: head + "".join(line.format(*item) + "\n" for item in data.items()) + foot


def pairs(pattern):
    return lambda text: dict(re.findall(pattern, text))


def read_ini(text):
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return dict(parser["a"])


# How a flat mapping is written, and how another parser reads it back.
FORMATS = {
    "a.json": (lambda data: json.dumps({"a": data}, indent=2), lambda text: json.loads(text)["a"]),
    "one-line.json": (json.dumps, json.loads),
    "a.yml": (lines("  {}: {}  # why", "# top\na:\n", "z: 1\n"), lambda text: yaml.safe_load(text)["a"]),
    "a.toml": (lines('{} = "{}"', "[a]\n", "\n[z]\n"), lambda text: tomllib.loads(text)["a"]),
    "pom.xml": (
        lines("    <{0}>{1}</{0}>", "<project>\n  <properties>\n", "  </properties>\n</project>\n"),
        lambda text: {each.tag: each.text for each in ElementTree.fromstring(text)[0]},
    ),
    "a.ini": (lines("{} = {}", "[a]\n", "\n[z]\n"), read_ini),
    "go.mod": (lines("\t{} {}", "module m\n\nrequire (\n", ")\n"), pairs(r"\t(\w+) (\w+)")),
    "go.sum": (lines("{} v1 h1:{}"), pairs(r"(\w+) v1 h1:(\w+)")),
    "requirements.txt": (lines("{}=={}", "# top\n"), pairs(r"(\w+)==(\w+)")),
    ".gitignore": (lines("{}/"), lambda text: dict.fromkeys(re.findall(r"(\w+)/", text), "v0")),
}


def edited(chance, base, side, has_values):
    """Keys come from a small stock, so that the sides often pick the same."""
    data = dict(base)
    for _ in range(chance.randint(1, 3)):
        action = chance.choice(["add", "add", "change", "remove"])
        value = chance.choice(["v1", f"v{side}"]) if has_values else "v0"
        if action == "remove":
            del data[chance.choice([*data])]
        else:
            data[chance.choice([*data]) if action == "change" else f"k{chance.choice('13579xyz')}"] = value
    return dict(sorted(data.items()))


def by_key(base, ours, theirs):
    """None if a key has three states."""
    merged = {}
    for key in sorted(base | ours | theirs):
        old, mine, other = (each.get(key) for each in (base, ours, theirs))
        if len({old, mine, other}) == 3:
            return None
        merged[key] = other if mine == old else mine
    return {key: value for key, value in merged.items() if value}


@pytest.mark.parametrize("path", FORMATS)
def test_a_clean_merge_is_the_merge_by_key_in_the_same_layout_and_still_sorted(path):
    write, read = FORMATS[path]
    methods = set()
    for seed in range(ROUNDS):
        chance = random.Random(f"{path} {seed}")
        base = dict.fromkeys(["k0", "k2", "k4", "k6", "k8", "ka", "kb"], "v0")
        data = base, *(edited(chance, base, side, path != ".gitignore") for side in (2, 3))
        old, ours, theirs = (write(each).encode() for each in data)
        assert merge_file(old, ours, old, path).content == ours
        merged, swapped = merge_file(old, ours, theirs, path), merge_file(old, theirs, ours, path)
        methods.add(merged.method)
        assert (merged.clean, merged.notes) == (swapped.clean, ())
        if merged.clean:
            assert read(merged.content.decode()) == by_key(*data)
            assert merged.content == swapped.content == write(by_key(*data)).encode()
        elif by_key(*data) is not None:
            # What both sides removed, one of them may have renamed.
            assert base.keys() - data[1].keys() - data[2].keys()
    assert "syntax" in methods


# A release's heading, a heading in it, and an entry.
STYLES = {
    "CHANGELOG.md": ("## {}\n\n", "### {}\n\n", "- {}\n"),
    "CHANGES.rst": ("{}\n--------------------\n\n", "{}\n~~~~~~~~\n\n", "-   {}\n"),
    "NEWS": ("{}\n\n", "{}:\n\n", " * {}\n"),
}
NEXT, NEW, OLD = "Unreleased", "1.1.0 (2020-02-02)", "1.0.0 (2020-01-01)"


def write_changelog(releases, path):
    release, heading, entry = STYLES[path]
    return "".join(
        release.format(title)
        + "".join(
            heading.format(name) + "".join(map(entry.format, each)) + "\n" for name, each in parts.items()
        )
        for title, parts in releases.items()
    ).encode()


def places(text):
    """Each entry with the release and the heading that it is under."""
    release = heading = None
    for line in text.decode().splitlines():
        if title := next((each for each in (NEXT, NEW, OLD) if each in line), None):
            release, heading = title, None
        elif found := re.search("Added|Fixed|Removed", line):
            heading = found[0]
        elif found := re.search(r"(?:base|ours|theirs|both)\d+", line):
            yield found[0], release, heading


def with_entries(chance, base, side):
    pending = {name: [*entries] for name, entries in base[NEXT].items()}
    for number in range(chance.randint(1, 3)):
        entries = pending.setdefault(chance.choice(["Added", "Fixed", "Removed"]), [])
        entries.insert(chance.randint(0, len(entries)), f"{side}{number}")
    return base | {NEXT: pending}


@pytest.mark.parametrize("path", STYLES)
def test_each_entry_stays_once_under_its_heading_and_out_of_a_release_that_lacked_it(path):
    for seed in range(ROUNDS):
        chance = random.Random(f"{path} {seed}")
        words = (f"base{number}" for number in itertools.count())
        base = {
            title: {name: [next(words) for _ in range(chance.randint(1, 3))] for name in ("Added", "Fixed")}
            for title in (NEXT, OLD)
        }
        ours, theirs = with_entries(chance, base, "ours"), with_entries(chance, base, "theirs")
        if chance.random() < 0.3:
            for side in (ours, theirs):
                side[NEXT]["Fixed"].insert(chance.randint(0, 1), "both0")
        if chance.random() < 0.5:
            ours = dict([(NEXT, {})] * chance.randint(0, 1)) | {NEW: ours[NEXT], OLD: ours[OLD]}
        old, *sides = (write_changelog(each, path) for each in (base, ours, theirs))
        expected = {place[0]: place for side in sides[::-1] for place in places(side)}
        for first, second in (sides, sides[::-1]):
            merged = merge_file(old, first, second, path)
            assert (merged.conflicts, merged.notes) == ((), ()), seed
            assert sorted(places(merged.content)) == sorted(expected.values()), seed
