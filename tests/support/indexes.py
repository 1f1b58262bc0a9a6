"""A Python index and an npm registry on the loopback, with packages made on the spot."""

import base64
import hashlib
import io
import json
import os
import tarfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agents.sandbox import Sandbox, SandboxOptions
from tests.support.environments import wheel_folder
from tests.support.wheels import wheel


class PackageIndex:
    """Serves pytest, as if released long ago, and whatever is added."""

    def __init__(self, dates=True, host="127.0.0.1"):
        self._dates = dates
        self._pages = pages = {}

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = pages.get(self.path, b"")
                kind = "text/html" if self.path.endswith("/") else "application/json"
                self.send_response(200 if body else 404)
                self.send_header("Content-Type", "application/zip" if "/files/" in self.path else kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                with suppress(ConnectionError):  # uv hangs up once it has read a wheel's metadata
                    self.wfile.write(body if self.command == "GET" else b"")

            do_HEAD = do_GET

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer((host, 0), Handler)
        self.address = f"{host}:{self._server.server_port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        for file in wheel_folder().iterdir():
            self._add_file(file.name, file.read_bytes(), "2015-01-01")
        self.add_wheel("setuptools", "1.0", "2015-01-01", "")

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def as_mirror(self, **options):
        """A sandbox on a machine whose pip and npm use this index."""
        mirrors = {"PIP_INDEX_URL": f"{self.url}/simple", "npm_config_registry": f"{self.url}/npm/"}
        return Sandbox(SandboxOptions(environ=os.environ | mirrors, **options))

    def add_wheel(self, name, version, day, source):
        content = wheel(name, version, {f"{name}.py": source})
        self._add_file(f"{name}-{version}-py3-none-any.whl", content, day)

    def add_tarball(self, name, version, day, source):
        """Returns the tarball's integrity hash."""
        manifest = json.dumps({"name": name, "version": version})
        return self._add_npm_package({"package.json": manifest.encode(), "index.js": source.encode()}, day)

    def add_npm_folder(self, folder):
        """Publish an installed npm package that has no dependencies."""
        files = (path for path in folder.rglob("*") if path.is_file())
        self._add_npm_package(
            {str(path.relative_to(folder)): path.read_bytes() for path in files}, "2015-01-01"
        )

    def _add_npm_package(self, files, day):
        manifest = json.loads(files["package.json"])
        name, version = manifest["name"], manifest["version"]
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz") as archive:
            for file, data in files.items():
                entry = tarfile.TarInfo(f"package/{file}")
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
        path = f"/npm/files/{name}-{version}.tgz"
        self._pages[path] = content.getvalue()
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(content.getvalue()).digest()).decode()}"
        page = json.loads(self._pages.get(f"/npm/{name}", '{"versions": {}}'))
        page |= {"name": name, "dist-tags": {"latest": version}}
        page["versions"][version] = manifest | {"dist": {"tarball": self.url + path, "integrity": integrity}}
        if self._dates:
            page.setdefault("time", {})[version] = f"{day}T12:00:00.000Z"
        self._pages[f"/npm/{name}"] = json.dumps(page).encode()
        return integrity

    def _add_file(self, file, content, day):
        self._pages[f"/files/{file}"] = content
        page = f"/simple/{file.partition('-')[0].replace('_', '-')}/"
        uploaded = f' data-upload-time="{day}T12:00:00Z"' if self._dates else ""
        link = f'<a href="/files/{file}#sha256={hashlib.sha256(content).hexdigest()}"{uploaded}>{file}</a>'
        self._pages[page] = self._pages.get(page, b"") + link.encode()
