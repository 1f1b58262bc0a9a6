"""A real redis-server on a unix socket of its own."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import redis


class RedisServer:
    """`with RedisServer() as server:` then `server.url`. What it was told survives `kill()` and `start()`."""

    def __init__(self):
        # Not under pytest's folders, whose names can be too long for a socket's.
        self.folder = Path(tempfile.mkdtemp(prefix="remend-redis-"))
        self.url = f"unix://{self.folder}/socket"
        self.client = redis.Redis.from_url(self.url, decode_responses=True)
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.client.close()
        shutil.rmtree(self.folder)

    def start(self, *more):
        options = ["--port", "0", "--unixsocket", f"{self.folder}/socket", "--dir", str(self.folder)]
        options += ["--appendonly", "yes", "--appendfsync", "always", "--save", "", "--logfile", "log"]
        self.process = subprocess.Popen(["redis-server", *options, *more])
        while True:
            try:
                self.client.dbsize()
                return
            except redis.ConnectionError:
                assert self.process.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.01)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()
