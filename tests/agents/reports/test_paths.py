import pytest

from agents.reports.paths import RepositoryPaths

PATHS = RepositoryPaths(
    ["a.py", "src/a.py", "src/my file.py", "lib/src/main/java/shop/Cart.java", "x/b.go", "y/b.go"]
)


@pytest.mark.parametrize(
    ("printed", "own"),
    [
        ("./a.py", "a.py"),
        ("/home/runner/work/src/src/a.py", "a.py"),
        ("/build/checkout/src/a.py", "src/a.py"),
        (r"D:\a\r\r\SRC\A.py", "src/a.py"),
        ("file:///C:/work/src/my%20file.py", "src/my file.py"),
        ("../../src/a.py", "src/a.py"),
        ("shop/Cart.java", "lib/src/main/java/shop/Cart.java"),
        ("b.go", None),
        ("/venv/lib/python3.12/site-packages/other/a.py", None),
        ("missing.py", None),
    ],
)
def test_a_printed_path_leads_to_one_file_or_none(printed, own):
    assert PATHS.find(printed) == own
