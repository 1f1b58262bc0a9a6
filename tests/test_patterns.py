import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    """Debian 12's Python 3.11.2 matches `(?:x)*+` wrongly. `(?>(?:x)*)` means the same, and works."""
    files = [path for package in ("agents", "bot", "merge") for path in (ROOT / package).rglob("*.py")]
    assert files
    assert [path for path in files if POSSESSIVE_GROUP.search(path.read_text())] == []
