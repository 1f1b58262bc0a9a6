"""What the tools put in a patch, what they leave out, and what the agent is told."""

import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from agents.errors import ToolError
from agents.runtime.tools import DeleteFile, EditFile, RunCommand, WriteFile
from agents.text.redaction import Redactor
from agents.workspace import command_changes
from agents.workspace.artifacts import only_runs_tests
from agents.workspace.files import Files
from agents.workspace.repository import EXECUTABLE, LINK, File
from bot.demo import sample
from bot.demo.model import call
from tests.support.environments import make_environment
from tests.support.repos import as_file
from tests.support.rig import guard, patch

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


class Agent:
    def __init__(self, environment, frozen):
        self.files = Files(environment.repository, environment.baseline, frozen=frozen)
        self.environment, self.run_context = environment, SimpleNamespace(redact=Redactor())

    def run(self, command):
        return RunCommand(command=command).use(self)

    def write(self, path, content):
        return WriteFile(path=path, content=content).use(self)

    @property
    def patch(self):
        return {path: file and file.content for path, file in self.files.changes.items()}


@pytest.fixture
def agent_in(tmp_path, shared_cache):
    with ExitStack() as stack:

        def make(files, frozen=(), **options):
            environment = make_environment(tmp_path, files, shared_cache, **options)
            return Agent(stack.enter_context(environment), frozen)

        yield make


@pytest.mark.slow
def test_a_run_publishes_what_was_generated_and_not_what_is_ignored(make_rig, model):
    rig = make_rig(files={".gitignore": ".env\n"})
    secret = call("write_file", path=".env", content="A=1\n")
    generate = call("run", command=f"echo 'A = 1' >shop/made.py; {sample.COMMAND}")
    model.script("patch", patch(guard(0), secret, generate))
    assert rig.work().outcome == "verified"
    paths = rig.repository.changed_paths(rig.baseline, rig.run.result.patch.tree)
    assert paths == ["shop/made.py", "shop/ratings.py", "tests/test_no_reviews.py"]


def test_moved_and_generated_files_join_the_patch(agent_in):
    agent = agent_in({"old/a.py": "a\n", "old/deep/__init__.py": "", "old/kept.log": "k\n", "b": "b\n"})
    told = agent.run("git mv old new; mkdir -p src/build; echo x >src/build/x; chmod +x src/*/x; ln -s b c")
    assert agent.patch == {
        **dict.fromkeys(["old/a.py", "old/deep/__init__.py", "old/kept.log"]),
        **{"new/a.py": b"a\n", "new/deep/__init__.py": b"", "new/kept.log": b"k\n"},
        **{"src/build/x": b"x\n", "c": b"b"},
    }
    assert [agent.files.changes[path].mode for path in ("src/build/x", "c")] == [EXECUTABLE, LINK]
    assert "It added to the patch: c, new/a.py" in told
    assert "It deleted: old/a.py" in told


def test_a_move_is_never_taken_for_output(agent_in):
    files = {".gitignore": "*.dat\n", ".gitattributes": "*.bin filter=lfs\n", "a.bin": POINTER}
    agent = agent_in(files | {"a.dat": "forced", "tools/x/make.py": "1", "config": "secret"})
    agent.run("git mv a.bin b.bin; git mv a.dat b.dat; git mv tools build; mv config config.dat")
    assert [path for path, file in agent.patch.items() if file] == ["b.bin", "b.dat", "build/x/make.py"]


def test_a_generated_file_that_was_deleted_does_not_come_back(agent_in):
    agent = agent_in({"a": "1"})
    agent.run("echo 1 >made; echo 1 >made.o")
    DeleteFile(path="made").use(agent)
    assert agent.run("ls") == "Exit code 0.\na\nmade.o\n"
    assert agent.patch == {}


def test_output_stays_out_of_a_repository_with_no_gitignore(agent_in):
    agent = agent_in({"web/package.json": "{}", "action/dist/index.js": "1", "old.pyc": "1"})
    told = agent.run(
        "mkdir -p a/__pycache__ .pytest_cache build web/dist web/node_modules/x venv; "
        "touch a/__pycache__/a.pyc .pytest_cache/v build/a web/dist/a web/node_modules/x/a venv/pyvenv.cfg; "
        "touch .coverage server.log action/dist/chunk.js; echo 2 >old.pyc; cp /bin/true program; "
        r"printf 'mode: set\na.go:1' >c.out; "
        "echo '<testsuite />' >report.xml; mkdir fixtures; cp report.xml server.log fixtures"
    )
    assert list(agent.patch) == ["action/dist/chunk.js", "fixtures/report.xml", "fixtures/server.log"]
    assert "program, report.xml, server.log, venv/, web/dist/" in told


def test_installed_files_stay_out(agent_in):
    agent = agent_in({"a": "1"}, config={"setup": "echo 1 >installed.txt", "test": "sh check"})
    assert agent.run("sh -c 'cp installed.txt copy.txt' && seq 0").endswith("patch: copy.txt")
    assert agent.patch == {"copy.txt": b"1\n"}


def test_of_a_test_run_only_the_snapshots_join_the_patch(agent_in):
    script = "mkdir __snapshots__; echo 1 >__snapshots__/a.snap; echo 2 >old.golden; echo 1 >scratch.json"
    agent = agent_in({"runtests.sh": script, "old.golden": "1\n"})
    told = agent.run("sh runtests.sh 2>&1 | tail -5")
    agent.run("echo later")
    assert agent.patch == {"__snapshots__/a.snap": b"1\n", "old.golden": b"2\n"}
    assert "Left out of the patch: scratch.json (left by a build or a test run)." in told


@pytest.mark.parametrize(
    "command",
    [
        "cd web && CI=1 npm run test:unit -- -u",
        "python -m pytest -q tests/test_update.py -k 'a or (b)' >out.txt",
        "timeout 60 uv run python -m unittest\ngo test ./... | tee out",
        "./gradlew :app:test; mvn -q clean verify; cargo test; node --test; tox -e py311",
        "python tests/test_a.py && python -m ruff check .",
    ],
)
def test_commands_that_only_run_tests(command):
    assert only_runs_tests(command)


@pytest.mark.parametrize(
    "command",
    [
        "python generate.py tests && pytest",
        "echo 1 >a.py; pytest",
        "cat >a.py <<EOF\npytest\nEOF",
        "python manage.py makemigrations",
        "go test ./... -update",
        "UPDATE_EXPECT=1 cargo test",
        "tox -e generate",
        "pytest 'unclosed",
        "ls",
    ],
)
def test_commands_that_may_generate_files(command):
    assert not only_runs_tests(command)


def test_ignored_files_stay_out_and_the_agent_is_told(agent_in):
    agent = agent_in({".gitignore": ".env\n*.gen\n", "a/.gitignore": "!*.gen\n/x/\n", "kept.gen": "1"})
    told = agent.write("./.env", "A=1")
    assert told == "./.env was not written.\nLeft out of the patch: .env (.gitignore ignores `.env`)."
    agent.write("kept.gen", "2")
    told = agent.run("mkdir a/x b; echo '*' >b/.gitignore; touch ':!.gen' a/1.gen a/x/1 b/1")
    assert list(agent.patch) == ["a/1.gen", "kept.gen"]
    assert "a/x/1 (a/.gitignore ignores `/x/`)" in told


def test_the_patchs_own_rules_bear_on_all_of_it(agent_in):
    agent = agent_in({".gitignore": "one\n"}, frozen=["test"])
    agent.write("two", "2")
    agent.write("three", "3\r\n")
    assert "two (.gitignore ignores `two`)" in agent.write(".gitignore", "two\n")
    agent.write("one", "1")
    agent.run("echo '* text=auto' >.gitattributes")
    assert agent.patch.keys() == {".gitattributes", ".gitignore", "one", "three"}
    assert agent.patch["three"] == b"3\n"


def test_files_are_stored_as_git_add_stores_them(agent_in, tmp_path):
    files = {
        ".gitattributes": "[attr]raw -text\n* text=auto\n*.bat eol=crlf\n*.raw raw\n*.id ident\n"
        "*.u16 working-tree-encoding=UTF-16\n*.gbk working-tree-encoding=GBK\n",
        "sub/.gitattributes": "*.bat -text\n",
        "crlf.txt": b"old\r\n",
        "lf.txt": b"old\n",
    }
    command = (
        r"for f in a.bat sub/a.bat a.raw a.txt crlf.txt lf.txt; do printf 'a\r\nb\r\n' >$f; done; "
        r"printf '\0\r\n' >binary; printf '$Id: 1 $' >a.id; printf '\xff\xfea\0\r\0\n\0' >a.u16; "
        r"printf '\xd6\xd0\r\n' >a.gbk"
    )
    agent = agent_in(files)
    agent.run(command)
    repository, clone = agent.files.repository, tmp_path / "clone"
    repository.git("update-ref", "HEAD", agent.files.baseline)
    subprocess.run(["git", "clone", "-q", repository.path, clone], check=True)
    by_hand = f"{command}; git add -A; git write-tree"
    done = subprocess.run(["bash", "-c", by_hand], cwd=clone, capture_output=True, text=True, check=True)
    assert agent.files.tree == done.stdout.strip()
    assert (agent.patch["a.bat"], agent.patch["crlf.txt"]) == (b"a\nb\n", b"a\r\nb\r\n")


def test_text_is_stored_in_utf8_where_git_converts_the_encoding(agent_in):
    attributes = "*.py working-tree-encoding=GBK\n*.bat text eol=crlf\n"
    agent = agent_in({".gitattributes": attributes, "a.py": "# coding: gbk\nx = 1\n"})
    agent.write("new.bat", "a\r\n")
    for old, new in [("1", "'中文'"), ("文", "国")]:
        EditFile(path="a.py", old=old, new=new).use(agent)
    assert agent.patch == {"a.py": "# coding: gbk\nx = '中国'\n".encode(), "new.bat": b"a\n"}
    with pytest.raises(ToolError, match="it is in GBK"):
        agent.write("b.py", "🙂")


@pytest.mark.parametrize(("driver", "cause"), [("lfs", "Git LFS"), ("git-crypt", "encrypted")])
def test_a_new_file_that_needs_a_filter_is_refused(agent_in, driver, cause):
    agent = agent_in({"data/.gitattributes": f"*.bin filter={driver}\n*.txt filter=tidy\n"})
    with pytest.raises(ToolError, match=cause):
        agent.write("data/a.bin", "1")
    assert cause in agent.run("echo 1 | tee data/a.bin data/a.txt a.bin")
    assert list(agent.patch) == ["a.bin", "data/a.txt"]


def test_a_large_file_is_kept_or_refused_aloud(agent_in):
    agent = agent_in({"large": b"x" * 3_000_000, "huge": b"x" * 10_000_001, "moved": b"y" * 10_000_002})
    told = agent.run("echo 1 >>large; echo 1 >>huge; mv moved there")
    assert agent.patch == {"large": b"x" * 3_000_000 + b"1\n"}
    assert "huge, there (it is over the limit of 10,000,000 bytes)" in told
    assert "moved (it was not deleted" in told


@pytest.mark.parametrize(("limit", "value"), [("MAX_NEW_FILES", 29), ("MAX_NEW_BYTES", 20)])
def test_too_many_new_files_are_refused_together(agent_in, monkeypatch, limit, value):
    monkeypatch.setattr(command_changes, limit, value)
    agent = agent_in({"a": "1", "b": "1"})
    told = agent.run("echo 2 >a; mv b c; for n in {1..29}; do echo >$n; done")
    assert agent.patch == {"a": b"2\n"}
    assert "and 10 more (a command may add at most" in told


def test_what_would_not_work_elsewhere_is_left_out(agent_in):
    agent = agent_in({"a": "1", "lib": File(mode="160000", content=b"1" * 40)})
    told = agent.run(
        r"git init -q nested; touch nested/a lib/a git~1 $'caf\xe9'; ln -s /repo/a link; mkfifo .gitignore"
    )
    assert agent.patch == {}
    assert "lib/, nested/ (it is a repository of its own)" in told
    assert "café, git~1 (its name cannot be stored)" in told
    assert "link (it is a link that leads out" in told


@pytest.mark.parametrize("path", ["a/GIT~1/b", "x" * 256, "a/" * 1000 + "b"], ids=["git", "name", "path"])
def test_a_name_that_no_checkout_could_hold_is_refused(agent_in, path):
    with pytest.raises(ToolError, match="Git cannot store"):
        agent_in({".gitattributes": "* text=auto\n"}).write(path, "1")


def test_a_command_cannot_replace_a_frozen_file_or_its_folder(agent_in):
    agent = agent_in({"tests/a": "1"}, frozen=["tests/a"])
    assert "frozen" in agent.run("rm -r tests; echo 1 | tee tests b")
    assert agent.files.changes == {"b": as_file("1\n")}
