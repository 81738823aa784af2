import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.confinement import add_sandbox


@dataclass
class Result:
    code: int
    out: str
    err: str


class Turns:
    """Plays command lines as an ordinary user. A line is confined, unless it is `(where, line)`."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.blocks = []  # Of the last turn: the rule that would open each, and the reason.

    def start(self, *lines, cwd=None, **job):
        job["lines"] = [("inside", line) if isinstance(line, str) else line for line in lines]
        source = Path(__file__).with_name("turn.py").read_text()
        return self.scratch.spawn([self.scratch.python, "-P", "-c", source, json.dumps(job, default=str)], cwd=cwd)

    def play(self, *lines, **job):
        done = self.scratch.collect(self.start(*lines, **job), 300)
        assert done.returncode == 0 and not done.stderr, done.stderr
        report = json.loads(done.stdout)
        self.blocks = report["blocks"]
        return [Result(*result) for result in report["results"]]

    def outputs(self, *lines, **job):
        """Of lines that must all succeed."""
        results = self.play(*lines, **job)
        assert [(line, result) for line, result in zip(lines, results, strict=True) if result.code] == []
        return [result.out.strip() for result in results]


@pytest.fixture
def user(ordinary):
    add_sandbox(ordinary)
    return ordinary


@pytest.fixture
def turns(user):
    return Turns(user)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, dict(self.headers)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"the host's words")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve():
    """Starts a web server on a loopback address. Commands send any but 127.0.0.1 to the proxy, like a remote host's."""
    servers = []

    def start(address="127.0.0.2"):
        servers.append(server := ThreadingHTTPServer((address, 0), _Handler))
        server.seen, server.host = [], f"{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
