"""A real nginx in front of a server, with its defaults: buffering on, and the Host header replaced."""

import socket
import subprocess
from contextlib import suppress

from tests.support.waiting import eventually

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    server {
        listen 127.0.0.1:PORT;
        location /remend/ { proxy_pass UPSTREAM/; }
        location /kept/ { proxy_pass UPSTREAM; }
        location /moved/ { return 301 /remend/; }
        location / { return 404; }
    }
}
"""


class Nginx:
    """It takes /remend off a path, and passes /kept on as it is. `url` is known before it starts."""

    def __init__(self, program, folder):
        self._program, self._folder, self._process = program, folder, None
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self._port = self._reserved.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"

    def start(self, upstream):
        config = self._folder / "nginx.conf"
        config.write_text(CONFIG.replace("PORT", str(self._port)).replace("UPSTREAM", upstream))
        self._process = subprocess.Popen([self._program, "-p", self._folder, "-c", config, "-e", "stderr"])
        eventually(self._listens)

    def close(self):
        self._reserved.close()
        if self._process:
            self._process.kill()
            self._process.wait()

    def _listens(self):
        assert self._process.poll() is None, "nginx did not start"
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self._port)):
            return True
        return False
