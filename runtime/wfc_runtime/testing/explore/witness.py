"""Turns a way through a recipe into a scenario that takes it."""

from msgspec.structs import replace

from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.testing.explore.search import Way
from wfc_runtime.testing.explore.space import Space
from wfc_runtime.testing.scenarios.scenario import Expect, Scenario
from wfc_runtime.testing.scenarios.timeline import scenario_of


def witness(plan: LoadedPlan, space: Space, way: Way, description: str, expect: Expect) -> Scenario:
    _, steps = way.replay(space)
    inputs, types = way.stages()[0].exit.action.inputs or {}, plan.recipe.input_types
    return replace(
        scenario_of(plan, (cue for step in steps for cue in step.cues)),
        description=description,
        inputs={name: value for name, value in inputs.items() if repr(value) != repr(types[name].default)},
        files={path: content for step in steps for path, content in step.stale_files.items()},
        expect=expect,
    )
