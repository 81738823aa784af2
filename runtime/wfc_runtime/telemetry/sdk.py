"""Hands spans to the OpenTelemetry SDK. Only this module needs the `otel` extra."""

import atexit
import hashlib
import logging
import os
import threading
from importlib.metadata import entry_points

from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from wfc_runtime.telemetry.spans import Span

FLUSH_SECONDS = 1.0  # The SDK would go on trying a dead collector for half a minute.
EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


class _IdsOfTheSpan(IdGenerator, threading.local):
    """Ids follow from a span's names, so the processes that drive a run in turn add to one trace."""

    span: Span

    def generate_trace_id(self) -> int:
        return _number(self.span.trace, 16)

    def generate_span_id(self) -> int:
        return _number(f"{self.span.trace} {self.span.key}", 8)


class Exporter:
    def __init__(self) -> None:
        # A collector that is down is no news for the run's user.
        logging.getLogger("opentelemetry").addHandler(logging.NullHandler())
        self._ids = _IdsOfTheSpan()
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: "wfc"}))
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(_otlp_exporter()))
        self._tracer = self._provider.get_tracer("wfc")
        self._exiting = threading.Event()
        self._flusher = threading.Thread(target=self._flush_at_exit, daemon=True)  # None can be started by then.
        self._flusher.start()
        atexit.register(self._exit)

    def export(self, span: Span) -> None:
        """Only queues it. A thread of the SDK's does the sending, and drops what it has no room for."""
        self._ids.span = span
        parent = trace.set_span_in_context(self._parent_of(span))
        started = self._tracer.start_span(span.name, parent, attributes=span.attributes, start_time=_ns(span.started))
        if span.error is not None:
            started.set_status(trace.StatusCode.ERROR, span.error)
        started.end(_ns(span.ended))

    def _flush_at_exit(self) -> None:
        self._exiting.wait()
        self._provider.shutdown()

    def _exit(self) -> None:
        self._exiting.set()
        self._flusher.join(FLUSH_SECONDS)

    def _parent_of(self, span: Span) -> trace.Span:
        """A parent ends, and so is exported, after its children. Only its ids are needed here."""
        if span.parent is None:
            return trace.INVALID_SPAN
        trace_id = self._ids.generate_trace_id()
        sampled = self._provider.sampler.should_sample(None, trace_id, span.name).decision is Decision.RECORD_AND_SAMPLE
        flags = trace.TraceFlags(trace.TraceFlags.SAMPLED if sampled else trace.TraceFlags.DEFAULT)
        return trace.NonRecordingSpan(
            trace.SpanContext(trace_id, _number(f"{span.trace} {span.parent}", 8), False, flags)
        )


def _otlp_exporter() -> SpanExporter:
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    name = EXPORTERS.get(protocol or "http/protobuf", "")
    for entry in entry_points(group="opentelemetry_traces_exporter", name=name):
        exporter: SpanExporter = entry.load()()
        return exporter
    raise ValueError(f"no exporter for the protocol {protocol} is installed; the `otel` extra has http/protobuf")


def _number(name: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:size])


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
