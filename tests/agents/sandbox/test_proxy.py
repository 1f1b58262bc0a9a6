"""Installs, against servers that the tests open on the loopback."""

import base64
import json
import os
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path

import pytest

from agents.sandbox import Sandbox, SandboxOptions
from agents.sandbox.network import Address
from agents.sandbox.package_indexes import PackageIndexes
from tests.support.environments import needs

PYTHON = str(Path(sys.base_prefix, "bin/python3"))
LOGIN = f"Basic {base64.b64encode(b'reader:mirror-password').decode()}"

# Asks the proxy for a page, both through a tunnel and in plain HTTP.
FETCH = """
import http.client, os, sys
proxy, target = os.environ["https_proxy"].removeprefix("http://"), sys.argv[1]
for tunnel in (True, False):
    connection = http.client.HTTPConnection(proxy)
    if tunnel:
        connection.set_tunnel(target)
    try:
        connection.request("GET", "/page" if tunnel else f"http://{target}/page")
        response = connection.getresponse()
        print(response.read().decode() if response.status == 200 else response.status)
    except OSError as error:
        print("403" if "403" in str(error) else error)
"""
ASK_INDEX = """
import http.client, os, sys, urllib.parse
for request in sys.argv[1:]:
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ["PIP_INDEX_URL"]).netloc)
    connection.request(*request.split())
    print(connection.getresponse().status)
"""


@pytest.fixture
def serve():
    servers = []

    def start(pages, login=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append(self.path)
                allowed = self.headers["Authorization"] == login
                self.send_response(401 if not allowed else 200 if self.path in pages else 404)
                self.send_header(
                    "Content-Type", "text/html" if self.path.endswith("/") else "application/zip"
                )
                self.end_headers()
                self.wfile.write(pages.get(self.path, b"") if allowed else b"")

            def log_message(self, *args):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.requests, server.address = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def host(tmp_path):
    """A host with no package manager, so that nothing but the test's own servers is known to it."""
    (tmp_path / "bin").mkdir()
    for program in ("bwrap", "env"):
        (tmp_path / "bin" / program).symlink_to(Sandbox(SandboxOptions()).which(program))
    return {"HOME": str(tmp_path), "PATH": str(tmp_path / "bin")}


def install(environ, *args, **options):
    return Sandbox(SandboxOptions(environ=environ, **options)).run([PYTHON, *args], install=True).output


def wheel():
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("sample.py", "")
        archive.writestr("sample-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1\n")
        archive.writestr("sample-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("sample-1.dist-info/RECORD", "")
    return content.getvalue()


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "2130706433"])
def test_the_hosts_loopback_is_refused(serve, host, name):
    server = serve({"/page": b"private"})
    output = install(host, "-c", FETCH, f"{name}:{server.server_port}")
    assert output.startswith("403\n403\n")
    assert f"refused a connection to {name}:{server.server_port}" in output
    assert server.requests == []


def test_a_host_that_the_operator_names_is_reached_on_that_port_alone(serve, host):
    named, other = serve({"/page": b"hello"}), serve({"/page": b"private"})
    assert install(host, "-c", FETCH, named.address, allowed_hosts=(named.address,)) == "hello\nhello\n"
    assert install(host, "-c", FETCH, other.address, allowed_hosts=(named.address,)).startswith("403\n403\n")


def test_only_installs_have_the_proxy(host):
    script = "import os, socket\n"
    script += "print('https_proxy' in os.environ, socket.socket().connect_ex(('localhost', 3128)) == 0)"
    assert Sandbox(SandboxOptions(environ=host)).run([PYTHON, "-c", script]).output == "False False\n"
    assert install(host, "-c", script) == "True True\n"


@pytest.mark.parametrize("enabled", [True, False], ids=["bubblewrap", "opted out"])
def test_pip_installs_from_a_mirror_whose_login_it_never_sees(serve, host, enabled):
    pages = {"/python/files/sample-1-py3-none-any.whl": wheel()}
    mirror = serve(pages, LOGIN)
    pages["/python/simple/sample/"] = f'<a href="http://{mirror.address}{next(iter(pages))}">1</a>'.encode()
    environ = {**host, "PIP_INDEX_URL": f"http://reader:mirror-password@{mirror.address}/python/simple"}
    sandbox = Sandbox(SandboxOptions(enabled=enabled, environ=environ))
    command = f"env; {PYTHON} -m pip --disable-pip-version-check install --target ~/site sample"
    output = sandbox.run(command, install=True, env={"PIP_CONFIG_FILE": os.devnull}).output
    assert "Successfully installed sample-1" in output
    assert "mirror-password" not in output and LOGIN not in output


def test_the_login_is_used_only_to_read_the_index(serve, host):
    mirror = serve({"/python/simple/": b"", "/admin": b""}, LOGIN)
    Path(host["HOME"], ".netrc").write_text("machine 127.0.0.1 login reader password mirror-password\n")
    environ = {**host, "PIP_INDEX_URL": f"http://{mirror.address}/python/simple"}
    requests = ["GET /python/simple/", "PUT /python/simple/", "GET /admin", "GET /python/%2e%2e/admin"]
    assert install(environ, "-c", ASK_INDEX, *requests).split() == ["200", "501", "403", "403"]
    assert mirror.requests == ["/python/simple/"]


def test_an_index_vouches_for_the_host_of_its_files_once_it_is_used(serve, host):
    files = serve({})
    index = serve({"/simple/pip/": f'<a href="http://{files.address}/pip.whl">pip</a>'.encode()})
    indexes = PackageIndexes({**host, "PIP_INDEX_URL": f"http://{index.address}/simple"})
    assert not indexes.serve(Address("127.0.0.1", files.server_port))
    assert indexes.serve(Address("127.0.0.1", index.server_port))
    assert indexes.serve(Address("127.0.0.1", files.server_port))


@needs("npm")
def test_npms_registries_and_logins_are_found(tmp_path):
    (tmp_path / ".npmrc").write_text(
        "registry=https://mirror.example/npm/\r\n@own:registry=https://own.example/\r\n"
        "//mirror.example/npm/:_authToken=${MIRROR_LOGIN}\r\n"
    )
    environ = {**os.environ, "npm_config_userconfig": str(tmp_path / ".npmrc"), "MIRROR_LOGIN": "abc"}
    found = {
        (i.setting, i.url, i.authorization) for i in PackageIndexes(environ).configured if i.manager == "npm"
    }
    assert found == {
        ("registry", "https://mirror.example/npm/", "Bearer abc"),
        ("@own:registry", "https://own.example/", None),
    }


def test_cargos_and_mavens_mirrors_are_passed_on_without_logins(host):
    home = Path(host["HOME"])
    (home / ".cargo").mkdir()
    (home / ".cargo/config.toml").write_text(
        '[source.crates-io]\nreplace-with = "own"\n[registries.own]\nindex = "sparse+https://mirror.example/crates/"\n'
    )
    (home / ".m2").mkdir()
    (home / ".m2/settings.xml").write_text(
        '<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf>'
        "<url>https://mirror.example/maven</url></mirror></mirrors><servers><server><id>own</id>"
        "<username>reader</username><password>mirror-password</password></server></servers></settings>"
    )
    script = "import json, sys; print(json.dumps([open(path).read() for path in sys.argv[1:]]))"
    cargo, maven = json.loads(
        install(host, "-c", script, "/.cargo/config.toml", "/home/sandbox/.m2/settings.xml")
    )
    assert 'registry = "sparse+https://mirror.example/crates/"' in cargo
    assert "<url>http://127.0.0.1:3129/maven</url>" in maven
    assert "mirror-password" not in maven
