"""Compiles a request to revise a run."""

from wfc_compiler.analysis.pipeline import Context, analyse_revision
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.syntax.source import Source
from wfc_runtime.core.events import Revised
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import Revise


def compile_revision(record: StoredRun, revise: Revise, keep: int, context: Context) -> Revised:
    """Raises `Refusal` unless the whole revised recipe is valid."""
    analysis = analyse_revision(record.run.plan.recipe, keep, Source.of(revise.name, revise.text), context)
    warnings = (f"warning: {d.file}:{d.line}: {d.message}" for d in analysis.diagnostics if d.severity == "warning")
    return Revised(make_plan(analysis.require()), revise.vetted, tuple(warnings))
