"""What both servers do with their standard streams, with no SDK on the client's side."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.processes import Sleeper
from tests.support.waiting import eventually

CLIENT = {"name": "test", "version": "1"}
INITIALIZE = {
    "acp": {"protocolVersion": 1},
    "mcp": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": CLIENT},
}
MALFORMED = [
    (b"not json", None, "cannot be read as JSON"),
    (b"\xff\xfe\xfd", None, "cannot be read as JSON"),
    (b"[" * 100_000, None, "cannot be read as JSON"),
    (b'{"jsonrpc":"2.0","id":1,"method":"x","params":' + b'{"a":' * 230 + b"1" + b"}" * 231, 1, "JSON"),
    (b"[{}]", None, "batches"),
    (b'{"id": 2, "method": "initialize"}', 2, '"jsonrpc": "2.0"'),
    (b'{"jsonrpc": "2.0", "id": 3}', 3, '"method"'),
    (b'{"jsonrpc": "2.0", "id": [], "method": "x"}', None, '"id"'),
    (b'{"jsonrpc": "2.0", "id": 4, "method": "initialize", "params": 5}', 4, '"params"'),
    (b" " * 1_000_001, None, "over 1,000,000 bytes"),
]
# Makes Python and a child process print once the server is up, as a careless library might.
NOISY = """
import subprocess, sys
from bot import cli
from bot.local import stdio

def serve(self, protocol, serve=stdio.Stdio.serve):
    print("noise", flush=True)
    subprocess.run("echo more noise; cat", shell=True)
    serve(self, protocol)

stdio.Stdio.serve, stdio.MAX_MESSAGE_BYTES = serve, 1_000_000
sys.exit(cli.main())
"""


def request(number, method, params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode() + b"\n"


@contextmanager
def started(command, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("name", ["acp", "mcp"])
def test_malformed_messages_get_their_cause_and_only_the_protocol_is_printed(env, name):
    with started([sys.executable, "-c", NOISY, name], env=env) as server:
        for line, number, cause in MALFORMED:
            server.stdin.write(line + b"\n")
            reply = json.loads(server.stdout.readline())
            assert reply["id"] == number and cause in reply["error"]["message"]
        server.stdin.write(request(5, "initialize", INITIALIZE[name]))
        assert "protocolVersion" in json.loads(server.stdout.readline())["result"]
        output, errors = server.communicate()
    assert (server.returncode, output, errors) == (0, b"", b"noise\nmore noise\n")


@pytest.mark.parametrize("how", ["close", pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_a_client_that_goes_away_leaves_no_process_behind(user, remend, env, how):
    sleeper = Sleeper()
    with started([*remend, "mcp"], env=env, cwd=user.folder) as server:
        server.stdin.write(request(1, "initialize", INITIALIZE["mcp"]))
        server.stdout.readline()
        server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        server.stdin.write(
            request(2, "tools/call", {"name": "bisect", "arguments": {"test": sleeper.command}})
        )
        eventually(sleeper.is_running, 200)
        if how == "close":
            server.stdin.close()
        else:
            server.send_signal(how)
        assert server.wait(100) == 0 and not sleeper.is_running()
