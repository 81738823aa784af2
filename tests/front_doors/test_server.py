"""The page's server, over plain HTTP."""

import http.client
import json
import os
import re
import signal
import socket
from urllib.parse import urlencode, urlsplit

import pytest

from tests.front_doors.stage import loop, step
from wfc.presentation.offers import offers_for
from wfc.web.app import TABS
from wfc.web.pages.artifacts import BYTES_SHOWN


def fetch(address, body=None, **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    connection.request("POST" if body else "GET", f"{parts.path}?{parts.query}", body, headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def test_the_command_prints_a_new_loopback_address_and_stops_on_ctrl_c(stage):
    run = stage.run(step("a"))
    server = stage.scratch.start("ui", run[:5])
    address = server.stdout.readline().strip()
    assert re.fullmatch(rf"http://127\.0\.0\.1:\d+/[\w-]{{32}}/runs/{run}", address)
    assert "Completed" in fetch(address).text
    server.send_signal(signal.SIGINT)
    assert stage.scratch.collect(server).returncode == 0


def test_a_port_in_use_is_refused(scratch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = scratch.wfc("ui", "--port", taken.getsockname()[1])
    assert done.returncode == 2
    assert "already in use" in done.stderr


def test_only_its_own_page_with_the_token_is_answered(stage, site):
    run = stage.run(step("a", "asker", "Which?"))
    page = f"{site.address}runs/{run}"
    cancel = json.dumps({"offer": offers_for(stage.runs.view(run))[0].key})
    refused = [
        fetch(f"{site.origin}/"),
        fetch(f"{site.origin}/secre/"),
        fetch(f"{site.origin}/%C3%A9/static/live.js"),
        fetch(page.replace("secret", "secrets"), cancel, Origin=site.origin),
        fetch(page, Host="rebound.example"),
        fetch(page, Host="localhost.example"),
        fetch(page, Origin="http://other.example"),
        fetch(page, cancel),
        fetch(page, cancel, Origin="null"),
        fetch(page, cancel, Origin="http://127.0.0.1:1"),
    ]
    assert {response.status for response in refused} == {403}
    assert not any(run in response.text or "secret" in response.text for response in refused)
    assert stage.runs.headline(run).status == "paused"
    for response in (refused[0], fetch(page), fetch(f"{page}/log")):
        assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert response.headers["x-content-type-options"] == "nosniff"
    assert fetch(page, cancel, Origin=site.origin).status == 200
    stage.reaches(run, "aborted")


def test_the_browsers_ticket_works_once(site):
    ticket = f"{site.origin}/{site.app.ticket}/runs/abc"
    assert fetch(ticket).headers["location"] == "/secret/runs/abc"
    assert fetch(ticket).status == 403


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"\xff", 400), ('{"offer": "x", "count": "0"}', 400), ('{"offer": "x"}', 409), ("x" * (2**20 + 1), 413)],
    ids=["bytes", "count", "stale", "large"],
)
def test_a_bad_control_changes_nothing(stage, site, body, status):
    run = stage.run(loop("l", step("a"), cap=1))
    before = stage.runs.headline(run)
    assert fetch(f"{site.address}runs/{run}", body, Origin=site.origin).status == status
    assert stage.runs.headline(run) == before


def test_only_the_runs_own_files_inside_its_roots_are_served(stage, site):
    names = ("page.html", "link", "pipe", "missing", "binary", "large")
    run = stage.run(step("a", artifacts={name: name for name in names}))
    (outside := stage.scratch.home / "private").write_text("classified")
    stage.scratch.write(".env", "classified")
    stage.scratch.write("page.html", "\ufeff<b>bold</b>")
    stage.scratch.write("binary", b"\0classified")
    stage.scratch.write("large", "x" * BYTES_SHOWN + "the end")
    (stage.root / "link").symlink_to(outside)
    os.mkfifo(stage.root / "pipe")

    def get(view, name):
        return fetch(f"{site.address}runs/{run}/{view}?{urlencode({'path': stage.root / name})}")

    assert "<pre>&lt;b&gt;bold&lt;/b&gt;</pre>" in get("artifacts", "page.html").text
    assert get("raw", "page.html").headers["content-type"] == "text/plain; charset=utf-8"
    assert "neither text nor an image" in get("artifacts", "binary").text
    assert "the end" not in get("artifacts", "large").text
    assert get("raw", "large").text.endswith("the end")
    for name in ("link", "pipe", "missing", ".env", outside, "../home/private", "a\0b"):
        assert get("raw", name).status == get("download", name).status == 404
        shown = get("artifacts", name).text
        assert ("This file is missing" if name == "missing" else "This cannot be shown") in shown
        assert "classified" not in shown


def test_earlier_iterations_and_long_timelines_are_paged(stage, site):
    counter = {"count": lambda turn: f"round {turn.iterations[0]}."}
    run = stage.run(loop("l", step("a", "count"), cap=120, at_cap="continue"), agents=counter)
    page = f"{site.address}runs/{run}"
    assert "round 120." in fetch(page).text
    assert "round 7." in fetch(f"{page}?node=a%237").text
    assert "round 120." in fetch(f"{page}?node=a%23nonsense").text
    for query, first, count in (("", 1, 100), ("?page=2", 101, 20), ("?page=-3", 1, 100)):
        rows = re.findall(r'class="name">a#(\d+)', fetch(f"{page}/timeline{query}").text)
        assert rows == [str(number) for number in range(first, first + count)]
    assert "hit its cap" in fetch(f"{page}/summary").text


def test_empty_and_missing_things_say_so(stage, site):
    assert "No runs yet" in fetch(site.address).text
    run = stage.run()
    for tab in TABS:
        assert fetch(f"{site.address}runs/{run}/{tab}").status == 200
    assert "No run matches" in fetch(f"{site.address}?status=failed").text
    for path, words in (("runs/zzz", "there is no run"), (f"runs/{run}/nothing", "no such page")):
        assert (missing := fetch(site.address + path)).status == 404
        assert words in missing.text
