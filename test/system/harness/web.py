"""ranking-web as a child process, and a plain HTTP client for it."""

import http.client
import json
import os
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass

from .board import unique_name
from .servers import ROOT

PROGRAM = ROOT / "web/ranking-web"


def build():
    subprocess.run(["make", "-s", "-C", ROOT, "web"], check=True)


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.text)


class Web:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().split()[-1].rstrip("/")
        self.port = int(self.url.rsplit(":", 1)[1])

    def get(self, path, method="GET", **request):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, **request)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read().decode())


@contextmanager
def serving(*options, **environment):
    """Runs the program on a free port. Keywords are libpq's variables. It must end cleanly."""
    command = [PROGRAM, "--listen", "127.0.0.1:0", *options]
    with subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield Web(process)
        finally:
            process.terminate()
    assert process.returncode == 0


@contextmanager
def reader_role(db):
    """A role that may log in and read, and no more."""
    role = unique_name("web")
    db.execute(f"CREATE ROLE {role} LOGIN")
    db.call("grant_access", role, "read")
    try:
        yield role
    finally:
        db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")
