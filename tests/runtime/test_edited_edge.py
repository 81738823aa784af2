"""The machine drives a run: nothing walks the recipe to decide what comes next."""

from msgspec.structs import replace

from tests.support.recipes import recipe, step
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.core import events
from wfc_runtime.core.apply import apply
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.run import Run
from wfc_runtime.core.state import RunState, Settings
from wfc_runtime.messages import Finished, Turn


def test_a_run_follows_an_edge_that_was_redirected():
    plan = make_plan(analyse_data(recipe(step("a"), step("b"), step("c"))).require())
    (machine,) = plan.machines
    edges = tuple(replace(edge, dest="c:running") if edge.dest == "b:running" else edge for edge in machine.edges)
    run = Run(LoadedPlan(replace(plan, machines=(replace(machine, edges=edges),))), Settings(roots=("/w",)), RunState())

    order = []
    apply(run, events.Adopted(interrupted=False), 0)
    while turns := [command for command in run.take_changes().commands if isinstance(command, Turn)]:
        order.append(turns[0].node)
        apply(run, events.Done(turns[0].node, turns[0].serial, Finished("done", "success")), 0)
    assert order == ["a", "c"] and run.state.status == "completed"
