"""A local GitHub for the real `gh`. Queries are validated and executed on GitHub's published schema."""

import functools
import itertools
import json
import socketserver
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import graphql

from tests.support.scratch import TOOLS, need

URL = "https://github.com/acme/shop/pull/42"
TOKEN = "dummy"
MUTATIONS = ("createPullRequest", "addComment", "addPullRequestReviewThreadReply", "resolveReviewThread")
REPOSITORY = {
    "id": "Repository_1",
    "name": "shop",
    "owner": {"__typename": "Organization", "id": "Organization_1", "login": "acme"},
    "defaultBranchRef": {"name": "main"},
    "sshUrl": "git@github.com:acme/shop.git",
    "viewerPermission": "WRITE",
} | dict.fromkeys(
    ("hasIssuesEnabled", "hasWikiEnabled", "mergeCommitAllowed", "rebaseMergeAllowed", "squashMergeAllowed"), True
)


@functools.cache
def schema():
    path = need(TOOLS / "github/node_modules/@octokit/graphql-schema/schema.json", "run .ci/install-github")
    return graphql.build_client_schema(json.loads(path.read_bytes()), assume_valid=True)


@functools.cache
def checked(query):
    document = graphql.parse(query)
    return document, graphql.validate(schema(), document)


class ApiError(Exception):
    """Its arguments are GitHub's `type` and `message`."""


def connection(nodes):
    def resolve(info, last, before=None):
        assert 1 <= last <= 100
        earlier = [node for node in nodes if before is None or node["number"] < int(before)]
        page = earlier[-last:]
        start = str(page[0]["number"]) if page else None
        return {"nodes": page, "pageInfo": {"hasPreviousPage": len(earlier) > last, "startCursor": start}}

    return resolve


class PullRequest:
    """Each remark is a second later than the one before. Methods return the node, for a test to alter."""

    def __init__(self):
        self.numbers, self.nodes = itertools.count(1), {}
        self.comments, self.reviews, self.threads = [], [], []
        self.fields = self._node(
            "PullRequest",
            url=URL,
            author={"__typename": "User", "login": "me"},
            state="OPEN",
            mergeable="MERGEABLE",
            mergeStateStatus="CLEAN",
            baseRefOid="base-0",
            baseRef={"target": {"__typename": "Commit", "oid": "base-0"}},
            comments=connection(self.comments),
            reviews=connection(self.reviews),
            reviewThreads=connection(self.threads),
        )
        self.push("head-0")

    def comment(self, body, author="alice"):
        return self._remark("IssueComment", self.comments, body, author)

    def review(self, body, author="alice", state="COMMENTED"):
        node = self._remark("PullRequestReview", self.reviews, body, author, state=state)
        node["authorCanPushToRepository"] = False
        node["submittedAt"] = None if state == "PENDING" else node["createdAt"]
        return node

    def inline(self, body, author="alice", thread=None, review=None):
        if thread is None:
            replies = []
            thread = self._node("PullRequestReviewThread", isResolved=False, replies=replies)
            thread["comments"] = connection(replies)
            self.threads.append(thread)
        return self._remark(
            "PullRequestReviewComment",
            thread["replies"],
            body,
            author,
            thread=thread,
            path="cart.py",
            line=7,
            pullRequestReview=review,
            state=lambda info: "PENDING" if review and review["state"] == "PENDING" else "SUBMITTED",
        )

    def submit(self, review):
        review.update(state="COMMENTED", submittedAt=self._node("Time")["createdAt"])

    def push(self, head):
        checks = self.checks = []
        rollup = self._node("StatusCheckRollup", contexts=connection(checks), state="PENDING")
        self.rollup = rollup
        commit = {"oid": head, "statusCheckRollup": lambda info: rollup if checks else None}
        self.fields.update(headRefOid=head, commits=connection([self._node("PullRequestCommit", commit=commit)]))

    def actions_run(self, status="COMPLETED", event="pull_request"):
        run = {"databaseId": next(self.numbers), "event": event, "workflow": {"name": "CI"}}
        return {"status": status, "workflowRun": run}

    def check(self, name, conclusion, suite=None):
        node = self._node("CheckRun", name=name, conclusion=conclusion, checkSuite=suite or self.actions_run())
        node.update(
            status="COMPLETED" if conclusion else "IN_PROGRESS",
            detailsUrl=f"https://ci.example/{name}",
            startedAt="2027-01-01T00:00:00Z",
            completedAt=conclusion and "2027-01-01T00:05:00Z",
        )
        self.checks.append(node)
        return node

    def status(self, context, state):
        self.checks.append(self._node("StatusContext", context=context, state=state))
        return self.checks[-1]

    def _remark(self, type, siblings, body, author, **fields):
        kind = "Bot" if author and author.endswith("[bot]") else "User"
        actor = author and {"__typename": kind, "login": author.removesuffix("[bot]")}
        node = self._node(type, body=body, author=actor, authorAssociation="MEMBER", isMinimized=False, **fields)
        node.update(url=f"{URL}#{node['id']}", fullDatabaseId=str(2**32 + node["number"]))
        siblings.append(node)
        return node

    def _node(self, type, **fields):
        number = next(self.numbers)
        created = (datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=number)).strftime("%Y-%m-%dT%H:%M:%SZ")
        node = {"__typename": type, "id": f"{type}_{number}", "number": number, "createdAt": created} | fields
        self.nodes[node["id"]] = node
        return node


class GitHub:
    """`env` points gh at this server's socket, whatever host it is asked for."""

    def __init__(self):
        self.gh = need(TOOLS / "github/gh/bin/gh", "run .ci/install-github")
        schema()
        self.pulls = {42: PullRequest()}
        self.pull = self.pulls[42]
        self.permissions = {"alice": "WRITE", "bob": "ADMIN"}  # None if the viewer may not see them.
        self.branch_pulls = []  # What a search by branch finds.
        self.mutations = []  # The name and the input of each.
        self.requests = []  # The host and the credentials of each.
        self.answers = []  # For the next requests: (status, headers, body), or None to answer normally.
        self.lock = threading.RLock()  # Hold it to stall the server.
        self.folder = tempfile.TemporaryDirectory()  # A test's own folder is too long a path for a socket.
        self.config = Path(self.folder.name)
        (self.config / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {self.config}/socket\n')
        self.env = {
            "GH_CONFIG_DIR": str(self.config),
            "GH_TOKEN": TOKEN,
            "GH_TELEMETRY": "0",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.config}/no-keyring",
        }
        self.server = socketserver.ThreadingUnixStreamServer(str(self.config / "socket"), _Handler)
        self.server.github = self
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def log_in(self, *hosts):
        login = {"user": "me", "oauth_token": TOKEN, "users": {"me": {"oauth_token": TOKEN}}}
        (self.config / "hosts.yml").write_text(json.dumps(dict.fromkeys(hosts, login)))

    def close(self):
        self.server.shutdown()
        self.server.server_close()
        self.folder.cleanup()

    def answer(self, headers, body):
        self.requests.append((headers["Host"], headers["Authorization"]))
        with self.lock:
            if self.answers and (scripted := self.answers.pop(0)):
                return scripted
            if headers["Authorization"] != f"token {TOKEN}":
                return 401, {}, {"message": "Bad credentials"}
            return 200, {}, self._execute(**json.loads(body)) if body else {}

    def _execute(self, query, variables=None):
        document, errors = checked(query)
        if errors:
            return {"errors": [error.formatted for error in errors]}
        root = {"viewer": {"login": "me"}, "repository": self._repository, "node": lambda info, id: self.pull.nodes[id]}
        root |= dict.fromkeys(MUTATIONS, self._mutate)
        result = graphql.execute_sync(schema(), document, root, variable_values=variables)
        reply = result.formatted
        for error, formatted in zip(result.errors or (), reply.get("errors", ()), strict=True):
            if isinstance(error.original_error, ApiError):
                formatted["type"], formatted["message"] = error.original_error.args
        return reply

    def _repository(self, info, owner, name, **defaults):
        if f"{owner}/{name}".lower() != "acme/shop":
            raise ApiError("NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        pulls = {"pullRequest": self._pull_request, "pullRequests": self._branch_pulls}
        return REPOSITORY | pulls | {"collaborators": self._collaborators}

    def _branch_pulls(self, info, states=None, **search):
        return {"nodes": [pull for pull in self.branch_pulls if not states or pull["state"] in states]}

    def _mutate(self, info, input):
        self.mutations.append((info.field_name, input))
        return {"pullRequest": self.pull.fields, "commentEdge": {"node": {"url": f"{URL}#new"}}}

    def _collaborators(self, info, login, last):
        if self.permissions is None:
            raise ApiError("FORBIDDEN", "Must have push access to view repository collaborators.")
        return {"edges": [{"permission": self.permissions[login]}] if login in self.permissions else []}

    def _pull_request(self, info, number):
        if number not in self.pulls:
            raise ApiError("NOT_FOUND", f"Could not resolve to a PullRequest with the number of {number}.")
        return self.pulls[number].fields


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        status, headers, body = self.server.github.answer(self.headers, self._body())
        kind, data = ("text/html", body) if isinstance(body, bytes) else ("application/json", json.dumps(body).encode())
        self.send_response(status)
        for name, value in ({"Content-Type": kind, "Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        try:
            self.end_headers()
            self.wfile.write(data)
        except BrokenPipeError:  # gh was killed.
            self.close_connection = True

    do_GET = do_POST

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *args):
        pass
