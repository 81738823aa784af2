"""Subscribes an exporter to the runs of this process, if the environment names a collector."""

import functools
import importlib
import logging
import os
from collections.abc import Callable

from wfc_runtime.engine.subscriptions import Subscriber, Update
from wfc_runtime.telemetry.spans import Span, SpanMaker

logger = logging.getLogger(__name__)


def span_subscriber() -> Subscriber | None:
    if not (_is_wanted() and (export := _exporter())):
        return None
    maker = SpanMaker(with_content=_setting("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") == "true")

    def on_update(update: Update) -> None:
        if not update.run.run.settings.dry:
            for span in maker.spans(update):
                export(span)

    return on_update


def _is_wanted() -> bool:
    exporters = _setting("OTEL_TRACES_EXPORTER").split(",")
    if "none" in exporters or _setting("OTEL_SDK_DISABLED") == "true":
        return False
    return "otlp" in exporters or bool(
        _setting("OTEL_EXPORTER_OTLP_ENDPOINT") or _setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    )


@functools.cache
def _exporter() -> Callable[[Span], None] | None:
    """One for the process. Its module needs the `otel` extra, and takes long to import."""
    try:
        export: Callable[[Span], None] = importlib.import_module("wfc_runtime.telemetry.sdk").Exporter().export
    except ImportError as error:
        logger.warning("no spans are exported (%s); in wfc's source folder: pip install '.[otel]'", error)
    except ValueError as error:
        logger.warning("no spans are exported, since an OTEL_ variable is wrong: %s", error)
    else:
        return export
    return None


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
