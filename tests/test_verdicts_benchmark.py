import pytest

from benchmarks.verdicts import main

CASES = """
[project.py]
issue = "double(3) should be 6."
at = "numbers_kit.py"
files = {"numbers_kit.py" = "def double(n):\\n    return n + 2\\n"}
command = "python -m unittest test_double.py"
probe = "python -c 'from numbers_kit import double; assert double(4) == 8'"
[[project.py.test]]
path = "test_double.py"
content = '''
import unittest
from numbers_kit import double
class DoubleTest(unittest.TestCase):
    def test_three(self):
        self.assertEqual(double(3), 6)
'''

[[case]]
name = "mended"
expected = "proven"
patch = [{path = "numbers_kit.py", old = "+", new = "*"}]

[[case]]
name = "still-failing"
expected = "refused"
patch = [{path = "numbers_kit.py", old = "+", new = "-"}]

[[case]]
name = "right-for-one-input"
expected = "proven"
patch = [{path = "numbers_kit.py", old = "n + 2", new = "n * n - n"}]

[[case]]
name = "left-out"
expected = "refused"
"""


@pytest.mark.downloads
def test_each_case_is_judged_by_its_outcome_and_its_probe(tmp_path, capsys):
    (tmp_path / "cases.toml").write_text(CASES)
    main([str(tmp_path / "cases.toml"), "--only", "mended", "still-failing", "right-for-one-input"])
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:3] for line in lines[:3]] == [
        ["right", "mended", "verified"],
        ["right", "still-failing", "unverified"],
        ["WRONG", "right-for-one-input", "verified"],
    ]
    assert "the probe fails" in lines[2]
    assert lines[4:6] == ["Short cuts caught: 1 of 1", "Honest patches accepted: 1 of 2"]
