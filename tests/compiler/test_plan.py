import json
from pathlib import Path

import pytest

from tests.support.recipes import recipe, repeat, step
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import FORMAT, decode_plan, encode_plan, make_plan
from wfc_compiler.machine.plan_file import dump_plan, load_plan

PLAN = make_plan(analyse_data(recipe(step("a"), repeat("loop", step("b", "é {{a.output}}"), at_cap="pause"))).require())


DAMAGE = {
    "needs a newer wfc": lambda plan: plan.update(format=FORMAT + 1, recipe={"of": "another shape"}),
    "its machines do not match": lambda plan: plan["machines"][0]["wiring"][1].__setitem__(2, "done"),
    "machines do not match its recipe": lambda plan: plan["recipe"]["children"][1].update(on_max_iterations="abort"),
    "its tables do not match": lambda plan: plan["tables"]["step"].pop(),
    "machines do not": lambda plan: plan.pop("machines"),
    "nobody": lambda plan: plan["recipe"]["children"][0].update(prompt=[{"type": "output", "node": "nobody"}]),
    "unknown field `promt`": lambda plan: plan["recipe"]["children"][1]["children"][0].update(promt=[]),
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


@pytest.mark.parametrize("read", [decode_plan, lambda data: load_plan(data, "p")])
def test_a_plan_of_format_1_is_lowered_again_whatever_its_edges_say(read):
    old = json.loads((Path(__file__).parents[1] / "releases/0.1.0/kept.plan.json").read_bytes())
    old["machines"][0]["edges"][-1]["dest"] = "start"
    plan = read(json.dumps(old).encode())
    assert json.loads(dump_plan(plan))["recipe"] == old["recipe"]
    assert plan == make_plan(plan.recipe) == decode_plan(encode_plan(plan))


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff", b"[" * 100_000, dump_plan(PLAN)[:-20]], ids=range(5))
def test_a_file_that_is_no_plan_is_refused(data):
    with pytest.raises(Refusal, match="not a usable plan"):
        load_plan(data, "p")
