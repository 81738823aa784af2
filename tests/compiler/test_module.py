import difflib
import importlib.util
import pkgutil
import random

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tests.support.random_recipes import random_recipe
from tests.support.recipes import (
    approval,
    command,
    for_each,
    parallel,
    recipe,
    repeat,
    sequence,
    step,
    stop_file,
    switch,
    try_,
    watch,
)
from wfc_compiler import nodes as node_modules
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.emit.module import module_name, render_module
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.machine.plan_file import dump_plan, load_plan, spell_row
from wfc_compiler.machine.states import tables_of
from wfc_compiler.nodes.rows import Table
from wfc_runtime.core.loaded_plan import LoadedPlan

A, B = step("a"), step("b")
SHAPES = {
    "step": [A],
    "step_with_completion": [step("a", completion={"containsText": "AGREED"})],
    "watch": [watch("w")],
    "watch_with_timeout": [watch("w", idleTimeoutSec=60)],
    "sequence": [sequence("s", A, B)],
    "empty_containers": [sequence("s"), repeat("r"), parallel("p", "all")],
    "repeat_abort": [repeat("r", A, stopWhen="{{a.output}} contains OK")],
    "repeat_continue": [repeat("r", A, at_cap="continue")],
    "repeat_pause_on_a_file": [repeat("r", A, at_cap="pause", stopCondition=stop_file())],
    "repeat_that_always_aborts": [repeat("r", A), B],
    "parallel_all": [parallel("p", "all", A, B)],
    "parallel_all_settled": [parallel("p", "allSettled", A)],
    "parallel_any": [parallel("p", "any", A, watch("w"))],
    "repeat_in_repeat": [repeat("outer", repeat("inner", A, at_cap="continue"), sequence("s", B), at_cap="pause")],
    "parallel_in_repeat": [repeat("r", parallel("p", "all", A), watch("w"), stopWhen="w.terminal")],
    "containers_in_parallel": [
        parallel("p", "any", sequence("s", repeat("r", A, at_cap="continue")), parallel("q", "all", B))
    ],
    "when": [A, sequence("s", B) | {"when": 'a.output == "go"'}, step("c", when="true")],
    "result": [step("a", result={"ok": "boolean"})],
    "retries": [step("a", retries=2)],
    "result_with_completion": [step("a", result={"ok": "boolean"}, completion={"containsText": "AGREED"})],
    "run": [command("c")],
    "run_that_continues": [command("c", onFailure="continue", retries=1)],
    "approval": [approval("ok")],
    "switch": [A, switch("s", "a.output", {"go": [B], "stay": []}, default=[step("c")])],
    "for_each": [for_each("each", ["x"], A, B)],
    "isolated_items": [for_each("each", ["x"], A) | {"isolate": True}],
    "isolated_branches": [parallel("p", "all", A, B) | {"isolate": True}],
    "try": [try_("t", A, handler=[B], cleanup=[command("c")])],
}
ODD_IDS = ["done", "a", "a:running", "a_b", '"""\\', "é\n# x", "{{ 7 * 7 }}", "\x1b[2J\u202e\x00", "😀"]


class TextFile(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    file_extension = "txt"


def plan_of(data):
    return make_plan(analyse_data(data, dialect="wfc").require())


def declared_tables():
    for module in pkgutil.iter_modules(node_modules.__path__):
        for value in vars(importlib.import_module(f"{node_modules.__name__}.{module.name}")).values():
            yield from (t for t in (value.values() if isinstance(value, dict) else [value]) if isinstance(t, Table))


def imported(plan, folder):
    path = folder / module_name("sample")
    path.write_text(render_module(plan), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


def contents(machine, reachable):
    states = {name: [call for call in machine.states[name].on_enter if call != "arrive"] for name in reachable}
    edges = {
        (source, trigger): [(t.dest, [(c.func, c.target) for c in t.conditions], t.before) for t in transitions]
        for trigger, event in machine.events.items()
        for source, transitions in event.transitions.items()
        if source in reachable
    }
    return machine.initial, states, edges


def columns(row):
    source, trigger, dest, *words = spell_row(row)
    return f"  {source:<20}{trigger:<12}{dest:<20}{' '.join(words)}".rstrip()


def test_each_table_of_rows(snapshot):
    machines = [machine for nodes in SHAPES.values() for machine in plan_of(recipe(*nodes)).machines]
    used = tables_of(machines)
    assert {table.name for table in used} >= {table.name for table in declared_tables()}, "a table has no shape here"
    assert len({table.name for table in declared_tables()}) == len(set(declared_tables())), "two tables share a name"
    text = "\n\n".join("\n".join([table.name, *map(columns, table.rows)]) for table in used)
    assert text + "\n" == snapshot.use_extension(TextFile)


def test_the_wiring_of_each_shape(snapshot):
    lines = []
    for shape, nodes in SHAPES.items():
        for machine in plan_of(recipe(*nodes)).machines:
            lines.append(f"{shape}, in the region {machine.region}" if machine.region else f"\n{shape}")
            lines += [f"  {node} = {', '.join(t.name for t in tables)}" for node, tables in machine.tables.items()]
            lines += map(columns, machine.wiring)
    assert "\n".join(lines).lstrip() + "\n" == snapshot.use_extension(TextFile)


def changed_lines(before, after):
    """What a pull request would show, in the plan and the module together."""
    old, new = (
        f"{dump_plan(plan).decode()}{render_module(plan)}".splitlines() for plan in map(plan_of, (before, after))
    )
    return [line for line in difflib.ndiff(old, new) if line[0] in "+-"]


def test_changing_a_prompt_changes_only_that_prompt():
    before, after = (recipe(A, repeat("r", step("b", text), at_cap="pause")) for text in ("Go", "{{a.output}} now"))
    assert [line.split(":")[0].split() for line in changed_lines(before, after)] == [
        ["-", '"prompt"'],
        ["+", '"prompt"'],
    ]


def test_adding_a_step_changes_about_a_dozen_lines():
    assert len(changed_lines(recipe(A, B), recipe(A, step("new"), B))) <= 12


@pytest.mark.parametrize("seed", [None, *range(15)])
def test_the_module_and_the_plan_hold_the_same_machines(seed, tmp_path):
    odd = recipe(parallel("p", "all", *map(step, ODD_IDS)), name='"""\nraise SystemExit')
    plan = plan_of(odd if seed is None else random_recipe(random.Random(seed)))
    module, program = imported(plan, tmp_path), LoadedPlan(load_plan(dump_plan(plan), "plan"))
    assert (module.RECIPE, list(module.REGIONS)) == (plan.recipe.name, list(program.tables))
    for region in program.tables:
        machine = program.machine(region)
        assert contents(module.build(region, model=None), machine.states) == contents(machine, machine.states)


def test_the_module_can_be_stepped_through(tmp_path):
    class Model:
        def start_turn(self):
            self.started = self.state

        def has_room(self):
            return True

        def held(self):
            return False

    imported(plan_of(recipe(A)), tmp_path).build(model=(model := Model()))
    assert model.proceed() and model.started == "a:running"


@pytest.mark.parametrize("stem", ["review-loop", "2nd try", "class", "a.b", "größe", "x²"])
def test_a_module_can_be_imported_by_its_name(stem):
    assert module_name(stem).removesuffix(".py").isidentifier()
