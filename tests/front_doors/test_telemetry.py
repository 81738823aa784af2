"""Spans, as a collector on loopback receives them."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.front_doors.recipes import TICKETS, run_recipe
from tests.front_doors.stage import loop, recipe, step


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.bodies = []

    def spans(self):
        requests = map(ExportTraceServiceRequest.FromString, self.bodies)
        batches = (scope for each in requests for resource in each.resource_spans for scope in resource.scope_spans)
        return [span for batch in batches for span in batch.spans]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def collector(stage):
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        stage.scratch.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


def run(stage, *steps):
    return stage.scratch.json("run", stage.scratch.write("a.workflow.json", recipe(*steps)))


def paths(spans):
    """Each span's name, after those of the spans around it."""
    by_id = {span.span_id: span for span in spans}
    assert len(by_id) == len(spans)

    def path(span):
        return f"{path(by_id[span.parent_span_id])} > {span.name}" if span.parent_span_id else span.name

    return sorted(map(path, spans))


def test_two_processes_add_to_one_trace_that_holds_no_words_of_the_run(stage, collector):
    rounds = loop("rounds", step("work", prompt="a confidential plan"), at_cap="continue")
    run_id = run(stage, rounds, step("ask", "asker", "Which confidential one?"))["id"]
    stage.scratch.wfc("reply", run_id, "the confidential one")
    spans = collector.spans()
    assert paths(spans) == [
        "run demo",
        "run demo > repeat rounds",
        *["run demo > repeat rounds > step work"] * 2,
        *["run demo > repeat rounds > step work > turn work"] * 2,
        "run demo > step ask",
        *["run demo > step ask > turn ask"] * 2,
    ]
    assert len({span.trace_id for span in spans}) == 1
    assert all(span.start_time_unix_nano < span.end_time_unix_nano for span in spans)
    sent = b"".join(collector.bodies)
    assert run_id.encode() in sent and b"confidential" not in sent


@pytest.mark.slow
def test_each_item_has_a_span_between_its_loop_and_its_nodes(stage, collector):
    stage.scratch.wfc("approve", run_recipe(stage, TICKETS), "--choice", "main")
    found = paths(collector.spans())
    item = "run tickets > try night > forEach each > item each"
    assert (found.count(item), found.count(f"{item} > run land")) == (3, 2)
    assert "run tickets > try night > switch where > include release > run release/push" in found
    assert b"SHOP" not in b"".join(collector.bodies)


def test_content_is_sent_when_asked_for_and_a_retry_starts_another_trace(stage, collector):
    stage.scratch.env["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
    run_id = run(stage, step("check", "flaky", "a confidential plan"))["id"]
    failed = next(span for span in collector.spans() if span.name == "step check")
    assert "not fixed yet" in failed.status.message
    assert b"a confidential plan" in b"".join(collector.bodies)
    stage.scratch.write("fixed", "")
    stage.scratch.wfc("retry", run_id)
    assert paths(collector.spans()).count("run demo > step check > turn check") == 2
    assert len({span.trace_id for span in collector.spans()}) == 2


@pytest.mark.parametrize("setting", [{"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_SAMPLER": "parentbased_always_off"}])
def test_the_standard_switches_turn_it_off(stage, collector, setting):
    stage.scratch.env |= setting
    assert run(stage, step("a"))["status"] == "completed"
    assert not collector.bodies


def test_a_collector_that_never_answers_holds_nothing_up(stage):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        stage.scratch.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        stage.scratch.env["OTEL_EXPORTER_OTLP_TIMEOUT"] = "3600"
        started = stage.scratch.start("run", stage.scratch.write("a.workflow.json", recipe(step("a"))))
        done = stage.scratch.collect(started, seconds=25)  # The SDK alone would wait for 30.
    assert done.returncode == 0
    assert "export" not in done.stderr
