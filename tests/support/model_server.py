"""A scripted language model on loopback, for real coding agents to talk to.

    model.script("fix the bug", Write("a.txt", "hi"), Signal("success"), "Fixed.")

Each request whose conversation holds that phrase gets the next move: a tool call, a string to say, or an `Outage`.
A function of the request stands for the move that it returns.
Moves are spelled the same for every agent. Side calls, such as those that title a session, use up none.
"""

import contextlib
import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import model_apis


@dataclass
class Write:
    path: object
    text: str = "written\n"


@dataclass
class Read:
    path: object


@dataclass
class Shell:
    command: str
    more: dict = field(default_factory=dict)  # Further arguments, as the agent spells them.


@dataclass
class Fetch:
    url: str


@dataclass
class Delegate:
    """Start a sub-agent."""

    prompt: str


@dataclass
class Mcp:
    tool: str
    arguments: dict
    server: str = "wfc"


def Signal(severity, message="signalled"):
    return Mcp("send_message", {"severity": severity, "message": message})


@dataclass
class Say:
    """Text, and then a tool call in the same reply."""

    text: str
    then: object


@dataclass
class Outage:
    status: int = 400
    message: str = "the provider is unwell"
    headers: dict = field(default_factory=dict)


@dataclass
class Ending:
    """Text whose stream ends in the provider's own words, merged into its last event."""

    text: str
    fields: dict


@dataclass
class Hang:
    """Never answer. `reached` is set once the agent is waiting."""

    reached: threading.Event = field(default_factory=threading.Event)


@dataclass
class Request:
    body: dict
    model: str
    tools: list  # Names.

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


class ModelServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # Those that took a move.
        self.scripts = {}
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, phrase, *moves):
        """Add moves for conversations that hold `phrase`. Of several phrases, the first with a move left wins."""
        self.scripts.setdefault(phrase, deque()).extend(moves)

    def unplayed(self):
        return [move for moves in self.scripts.values() for move in moves]

    def next_move(self, request):
        text = request.text
        for phrase, moves in self.scripts.items():
            if request.tools and moves and phrase in text:
                self.requests.append(request)
                move = moves.popleft()
                return move(request) if callable(move) else move
        return "(unscripted)"

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (api := model_apis.by_path(self.path)):
            return self.answer(404, "application/json", "{}")
        move = self.server.next_move(Request(body, body.get("model") or self.path, api.tool_names(body)))
        if isinstance(move, Hang):
            move.reached.set()
            return self.server.closing.wait()
        if isinstance(move, Outage):
            error = {"type": "invalid_request_error", "code": move.status, "message": move.message}
            return self.answer(
                move.status, "application/json", json.dumps({"type": "error", "error": error}), move.headers
            )
        if isinstance(move, Ending):
            *events, last = api.events(move.text, None, body)
            return self.answer(200, "text/event-stream", "".join(map(_event, (*events, last | move.fields))))
        text, call = (
            (move.text, move.then) if isinstance(move, Say) else (move, None) if isinstance(move, str) else ("", move)
        )
        events = api.events(text, call and api.spell(type(call).__name__, call), body)
        return self.answer(200, "text/event-stream", "".join(map(_event, events)))

    def answer(self, status, kind, text, headers=()):
        with contextlib.suppress(ConnectionError):  # The test may have killed the agent.
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            for name in headers:
                self.send_header(name, headers[name])
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
