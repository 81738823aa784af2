import json

import pytest

from tests.support.recipes import parallel, recipe, repeat, step
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import dump_plan, load_plan, make_plan

PLAN = make_plan(analyse_data(recipe(step("a"), repeat("loop", step("b", "é {{a.output}}"), at_cap="pause"))).require())


def edges(plan):
    return plan["machines"][0]["edges"]


def first(plan, source, trigger):
    return next(edge for edge in edges(plan) if (edge["source"], edge["trigger"]) == (source, trigger))


DAMAGE = {
    "needs a newer wfc": lambda plan: plan.update(format=2, more=1),
    "missing required field `machines`": lambda plan: plan.pop("machines"),
    "no state of its region": lambda plan: first(plan, "a:after", "proceed").update(dest="nowhere"),
    "lacks an edge for 'cancel'": lambda plan: edges(plan).remove(first(plan, "a:running", "cancel")),
    "takes no edge for 'jump'": lambda plan: edges(plan).append({"source": "start", "trigger": "jump", "dest": "done"}),
    "cannot use 'os.system'": lambda plan: first(plan, "a:after", "proceed").update(before=["os.system"]),
    "cannot use 'below_cap'": lambda plan: first(plan, "a:after", "proceed").update(unless=["below_cap"]),
    "'b:asking', with nothing to await": lambda plan: first(plan, "a:after", "proceed").update(dest="b:asking"),
    "'a:stopping', with nothing to await": lambda plan: first(plan, "a:running", "failed").update(dest="a:stopping"),
    "do not belong to its recipe": lambda plan: plan["places"]["b"].update(loops=[]),
    "nobody": lambda plan: plan["recipe"]["children"][0].update(prompt=[{"type": "output", "node": "nobody"}]),
    "without doing any work": lambda plan: (
        first(plan, "loop:after", "proceed").update(dest="a:after")
        or first(plan, "a:after", "proceed").update(dest="loop:after")
    ),
}


@pytest.mark.parametrize("saved", [bytes, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")])
def test_a_plan_loads_as_it_was_dumped(saved):
    assert load_plan(saved(dump_plan(PLAN)), "p") == PLAN


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_plan_is_refused_with_the_cause(cause):
    plan = json.loads(dump_plan(PLAN))
    DAMAGE[cause](plan)
    with pytest.raises(Refusal, match="wfc compile") as refusal:
        load_plan(json.dumps(plan).encode(), "p")
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "trigger", "dest"),
    [("p:joining", "branch", "start"), ("a:running", "failed", "a:running"), ("r:checking", "unmatched", "r:checking")],
)
def test_an_edge_that_could_spin_is_refused(source, trigger, dest):
    plan = json.loads(
        dump_plan(make_plan(analyse_data(recipe(parallel("p", "all"), repeat("r", step("a")))).require()))
    )
    first(plan, source, trigger)["dest"] = dest
    with pytest.raises(Refusal, match="without doing any work"):
        load_plan(json.dumps(plan).encode(), "p")


def test_an_edge_may_lead_back_to_work():
    plan = json.loads(dump_plan(PLAN))
    first(plan, "loop:after", "proceed")["dest"] = "a:running"
    assert load_plan(json.dumps(plan).encode(), "p").machines != PLAN.machines


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff", b"[" * 100_000, dump_plan(PLAN)[:-20]], ids=range(5))
def test_a_file_that_is_no_plan_is_refused(data):
    with pytest.raises(Refusal, match="not a usable plan"):
        load_plan(data, "p")
