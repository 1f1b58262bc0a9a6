"""Applies edits that models wrote: python -m benchmarks.edits EDITS CLONES

EDITS has one JSON object a line, with clone_from, path, blob, old, new, match_class and match_count.
CLONES holds each repository at OWNER+NAME. It exits with 1 if an edit lands or misses against its class.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from agents.code.edits import apply_edit
from agents.code.syntax import new_syntax_error
from agents.errors import ToolError
from benchmarks.localisation import open_clone


def must_apply(edit: dict) -> bool | None:
    kind = edit["match_class"]
    if kind == "exact" or kind.startswith("indent_"):
        return edit["match_count"] == 1
    return False if kind in ("exact_ambiguous", "mostly_not_in_file") else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edits", type=Path)
    parser.add_argument("clones", type=Path)
    args = parser.parse_args()

    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for edit in map(json.loads, args.edits.read_text().splitlines()):
        before = next(open_clone(args.clones, edit["clone_from"]).blobs([edit["blob"]]))
        unique = "" if edit["match_count"] < 2 or "ambiguous" in edit["match_class"] else ", not unique"
        tally = tallies[edit["match_class"] + unique]
        try:
            after = apply_edit(edit["path"], before, edit["old"], edit["new"]).content
        except ToolError:
            after = None
        tally["edits"] += 1
        tally["applied"] += after is not None
        tally["wrong"] += must_apply(edit) == (after is None)
        tally["warned"] += after is not None and bool(new_syntax_error(edit["path"], before, after))

    columns = ("edits", "applied", "warned", "wrong")
    print(f"{'':34}" + "".join(f"{column:>9}" for column in columns))
    for kind, tally in sorted(tallies.items()):
        print(f"{kind:34}" + "".join(f"{tally[column]:9}" for column in columns))
    return int(any(tally["wrong"] for tally in tallies.values()))


if __name__ == "__main__":
    sys.exit(main())
