import os
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from agents.errors import Cancelled, InputError
from agents.sandbox import Mount, Sandbox, SandboxError, SandboxLimits, SandboxOptions, bubblewrap
from tests.support.waiting import eventually

PYTHON = str(Path(sys.base_prefix, "bin/python3"))
SANDBOX = Sandbox(SandboxOptions())
both_modes = pytest.mark.parametrize("enabled", [True, False], ids=["bubblewrap", "opted out"])


def write(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def with_environ(variables, /, **options):
    return Sandbox(SandboxOptions(environ={**os.environ, **variables}, **options))


def sleeper():
    """A command that ends by itself, and a function that counts its processes."""
    seconds = f"120.{uuid.uuid4().int % 10**9}"

    def count():
        found = 0
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                found += file.read_bytes() == f"sleep\0{seconds}\0".encode()
        return found

    return f"sleep {seconds}", count


@both_modes
def test_output_and_exit_code_come_back(enabled):
    finished = Sandbox(SandboxOptions(enabled=enabled)).run(r"echo out; cat; printf 'err\xff' >&2; exit 3")
    assert (finished.exit_code, finished.output, finished.limit) == (3, "out\nerr\ufffd", None)


def test_an_argument_list_is_not_read_by_a_shell():
    assert SANDBOX.run(["echo", "$HOME; `id`"]).output == "$HOME; `id`\n"
    assert SANDBOX.run(["no-such-program"]).exit_code == 127


@both_modes
def test_only_named_variables_get_in(enabled):
    variables = {"REMEND_MODEL_API_KEY": "model-key", "REGION": "north"}
    sandbox = with_environ(variables, enabled=enabled, variables=("REGION",))
    output = sandbox.run("env", env={"OWN": "yes"}).output
    assert "model-key" not in output
    assert {"REGION=north", "OWN=yes"} <= set(output.splitlines())
    assert f"HOME={Path.home()}\n" not in output


@pytest.mark.parametrize("name", ["NPM_TOKEN", "openai_api_key", "PGPASSWORD", "REMEND_REDIS_URL", "MIRROR"])
def test_a_secret_cannot_be_named(name):
    with pytest.raises(InputError, match=f"{name} looks like a secret"):
        with_environ({"MIRROR": "https://user:pass@mirror.example"}, variables=(name,))


def test_bad_options_are_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        SandboxOptions(read_only=(tmp_path / "absent",))
    with pytest.raises(InputError, match="memory bytes must be above zero"):
        SandboxLimits(memory_bytes=0)


def test_the_hosts_files_and_processes_are_not_there(tmp_path):
    paths = [write(tmp_path / "other-repository/file"), __file__, "/etc/shadow", "/etc/ssl/private"]
    script = 'for path; do test -e "$path" && echo "$path"; done; id -u; grep CapEff /proc/self/status'
    assert SANDBOX.run(["sh", "-c", script, "sh", *map(str, paths)]).output.split() == [
        "1000",
        "CapEff:",
        "0" * 16,
    ]
    assert len(SANDBOX.run("echo /proc/[0-9]*").output.split()) <= 4


def test_the_key_and_the_data_folder_stay_hidden_inside_a_visible_folder(tmp_path):
    shown = tmp_path / "shown"
    write(shown / "certificate", "public")
    write(shown / "app.pem", "app-key")
    write(shown / "data/store", "journal")
    (tmp_path / "key-link").symlink_to(shown / "app.pem")
    (tmp_path / "alias").symlink_to(shown)
    options = SandboxOptions(
        hidden=(tmp_path / "key-link", shown / "data"), read_only=(shown, tmp_path / "alias")
    )
    output = (
        Sandbox(options)
        .run(f"grep -rh . {shown}/ {tmp_path}/alias/; touch {shown}/new {shown}/data/new")
        .output
    )
    assert output.splitlines()[:2] == ["public", "public"]
    assert output.count("Read-only file system") == 2
    assert len(output.splitlines()) == 4


def test_toolchains_under_home_are_visible_without_their_logins(tmp_path):
    home = tmp_path / "home"
    node, conda = home / ".nvm/versions/node/v22", home / "miniforge"
    write(node / "bin/node", "#!/bin/sh\necho node", 0o755)
    write(conda / "bin/go", "#!/bin/sh\necho go", 0o755)
    write(home / ".cargo/bin/rustup", "#!/bin/sh\necho cargo", 0o755)
    (home / ".cargo/bin/cargo").symlink_to("rustup")
    for file in (node / "etc/npmrc", conda / ".condarc", conda / "conda-meta/go.json", home / ".npmrc"):
        write(file, "a-login")
    write(home / ".cargo/credentials.toml", "a-login")
    write(home / "bin/deploy", "a-login", 0o755)
    folders = [node / "bin", conda / "bin", home / ".cargo/bin", home / "bin", "/usr/bin", "/bin"]
    sandbox = Sandbox(SandboxOptions(environ={"HOME": str(home), "PATH": ":".join(map(str, folders))}))
    assert sandbox.run(f"node; go; cargo; grep -r a-login {home}").output == "node\ngo\ncargo\n"
    assert sandbox.which("cargo") == str(home / ".cargo/bin/cargo")
    assert sandbox.which("deploy") is None


@pytest.mark.parametrize("old_bubblewrap", [False, True])
def test_mounts(tmp_path, old_bubblewrap):
    sandbox = SANDBOX
    if old_bubblewrap:
        script = 'case "$*" in *--tmp-overlay*|*--disable-userns*) echo "Unknown option"; exit 1;; esac'
        write(tmp_path / "bin/bwrap", f'#!/bin/sh\n{script}\nexec {SANDBOX.which("bwrap")} "$@"', 0o755)
        sandbox = with_environ({"PATH": f"{tmp_path}/bin:/usr/bin:/bin"})
    files = {mode: write(tmp_path / mode / "file", "old\n") for mode in ("read", "write", "overlay")}
    mounts = [Mount(file.parent, f"/work/{mode}", mode) for mode, file in files.items()]
    command = "for file in overlay/file read/file write/file; do echo new >$file; cat $file; done 2>/dev/null"
    assert sandbox.run(command, cwd="/work", mounts=mounts).output == "new\nold\nnew\n"
    assert [file.read_text() for file in files.values()] == ["old\n", "new\n", "old\n"]


def test_a_sandbox_that_cannot_be_built_is_not_a_failed_command(tmp_path):
    with pytest.raises(SandboxError, match="absent"):
        SANDBOX.run("true", mounts=[Mount(tmp_path / "absent", "/work")])


def test_the_loopback_is_its_own():
    script = """if True:
        import socket, sys
        print(socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))) == 0)
        own = socket.create_server(("localhost", 0))
        print(socket.socket().connect_ex(own.getsockname()) == 0, socket.if_nameindex()[0][1])
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert (
            SANDBOX.run([PYTHON, "-c", script, str(listener.getsockname()[1])]).output == "False\nTrue lo\n"
        )


def test_nothing_outlives_the_command():
    sleep, count = sleeper()
    assert SANDBOX.run(f"setsid {sleep} & {sleep} & sleep 0.1; touch ~/left /tmp/left").exit_code == 0
    assert count() == 0
    assert SANDBOX.run("ls ~/left /tmp/left 2>/dev/null").output == ""


@both_modes
def test_cancelling_ends_the_command(enabled):
    (sleep, count), cancel = sleeper(), threading.Event()
    threading.Thread(target=lambda: (eventually(count), cancel.set())).start()
    with pytest.raises(Cancelled):
        Sandbox(SandboxOptions(enabled=enabled)).run(f"{sleep} & {sleep}", cancel=cancel)
    eventually(lambda: count() == 0, 10)


@both_modes
def test_nothing_outlives_a_killed_worker(enabled, tmp_path):
    sleep, count = sleeper()
    script = "from agents.sandbox import *\n"
    script += f"Sandbox(SandboxOptions(enabled={enabled})).run('{sleep} & {sleep}')"
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[3], env=env) as worker:
        eventually(lambda: count() == 2)
        worker.kill()
    eventually(lambda: count() == 0, 10)


def test_a_missing_bubblewrap_is_named(tmp_path):
    sandbox = with_environ({"PATH": str(tmp_path)})
    assert "apt-get install bubblewrap" in sandbox.problem
    with pytest.raises(SandboxError, match="not installed"):
        sandbox.run("true")
    assert with_environ({"PATH": str(tmp_path)}, enabled=False).problem is None


def test_a_refused_bubblewrap_is_quoted(tmp_path):
    write(tmp_path / "bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1", 0o755)
    assert "setting up uid map: Permission denied" in with_environ({"PATH": str(tmp_path)}).problem


def test_the_mend_fits_the_cause(tmp_path):
    assert "In Docker" in bubblewrap.explain_start_failure("refused", tmp_path)
    write(tmp_path / "kernel/apparmor_restrict_unprivileged_userns", "1\n")
    assert "/etc/apparmor.d/bwrap" in bubblewrap.explain_start_failure("refused", tmp_path)
