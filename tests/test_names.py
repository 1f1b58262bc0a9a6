import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
CLASS_NAME = re.compile(r"^ *class _*(\w+)[(:]", re.MULTILINE)


def test_no_class_name_is_defined_twice():
    """A search for a name then finds one class. A leading underscore does not make a name different."""
    files_by_name = defaultdict(list)
    for package in ("agents", "bot", "merge"):
        for path in (ROOT / package).rglob("*.py"):
            for name in CLASS_NAME.findall(path.read_text()):
                files_by_name[name].append(str(path.relative_to(ROOT)))
    assert "Run" in files_by_name
    assert {name: files for name, files in files_by_name.items() if len(files) > 1} == {}
