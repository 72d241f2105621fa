"""The private stack and single servers, driven through scripts/stack and scripts/server."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import redis

from .database import Database
from .kafka import Kafka

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("RANKING_CACHE", Path.home() / ".cache/ranking"))
RELEASE = "fec6e9dfad538a3a6242ec37e1c217740f3aa251"  # the commit of version 0.1.0


def script(name, *arguments, **environment):
    return subprocess.run(
        [ROOT / "scripts" / name, *arguments],
        env=os.environ | {key: str(value) for key, value in environment.items()},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def free_port():
    return int(script("server", "port"))


class Server:
    """One server in its own directory. See scripts/server for what each action does."""

    def __init__(self, path):
        self.path = Path(path)
        self.port = int((self.path / "port").read_text())
        self.address = f"127.0.0.1:{self.port}"
        self.conf = self.path / "conf"
        self.data = self.path / "data"
        self.log = Path(f"{path}.log")
        self._undo = None

    @classmethod
    def create(cls, path, kind, *settings, **environment):
        script("server", "create", path, kind, *settings, **environment)
        return cls(path)

    @property
    def pid(self):
        return int((self.path / "pid").read_text())

    def _do(self, action, undo=None):
        script("server", action, self.path)
        self._undo = undo
        return self

    def start(self):
        return self._do("start")

    def stop(self):
        return self._do("stop", undo=self.start)

    def kill(self):
        return self._do("kill", undo=self.start)

    def suspend(self):
        return self._do("suspend", undo=self.resume)

    def resume(self):
        return self._do("resume")

    def remove(self):
        self._do("remove")

    def revive(self):
        """Undoes a stop, kill or suspension, if there was one."""
        if self._undo:
            self._undo()

    @contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.revive()

    @contextmanager
    def suspended(self):
        self.suspend()
        try:
            yield
        finally:
            self.revive()

    def watch_log(self):
        """Returns a function that gives what has been logged since this call."""
        start = self.log.stat().st_size

        def logged():
            with self.log.open("rb") as file:
                file.seek(start)
                return file.read().decode(errors="replace")

        return logged


class Stack:
    """The three servers of a stack that is up, and clients for them."""

    def __init__(self, directory):
        self.dir = Path(directory)
        self.postgres, self.redis, self.kafka = self.servers = [
            Server(self.dir / name) for name in ("postgres", "redis", "kafka")
        ]
        lines = (self.dir / "env").read_text().splitlines()
        self.env = dict(line.removeprefix("export ").split("=", 1) for line in lines)

    @classmethod
    def up(cls, directory, **environment):
        script("stack", "up", directory, **environment)
        return cls(directory)

    def down(self):
        script("stack", "down", self.dir)

    def revive(self):
        for server in self.servers:
            server.revive()

    def database(self, **options):
        return Database(self.postgres.port, **options)

    def redis_client(self):
        return redis.Redis.from_url(self.env["REDIS_URL"], decode_responses=True)

    def kafka_client(self):
        return Kafka(self.kafka.address)
