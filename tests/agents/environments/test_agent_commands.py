"""What an agent is told of running tests, and what its commands can read."""

from tests.support.environments import make_environment

TEST = "def test_it():\n    pass\n"


def test_a_command_that_only_reads_files_sees_the_dependencies(tmp_path, shared_cache):
    files = {"requirements.txt": "pytest\n", "tests/test_it.py": TEST}
    with make_environment(tmp_path, files, shared_cache) as environment:
        tree = environment.repository.tree_of(environment.baseline)
        result = environment.run(tree, 'grep -rl "^class Config" "$PREFIX" --include=*.py', for_agent=True)
    assert "_pytest/config/__init__.py" in result.output


def test_the_example_of_one_test_names_a_usual_test_file(tmp_path):
    usual = ["tests/test_cart.py", "tests/test_tax.py"]
    strays = ["doc/example/test_price.py", "tests/fixtures/test_price.py", "tools/test_release.py"]
    files = {"requirements.txt": "pytest\n", "price.py": "", **dict.fromkeys(usual + strays, TEST)}
    with make_environment(tmp_path, files, focus=["price.py"]) as environment:
        assert " tests/test_tax.py::test_name" in environment.describe()
