import re
from pathlib import Path
from typing import get_args

import pytest

import wfc
from tests.support.recipes import step
from wfc_compiler.errors import ErrorCode


def test_the_docs_list_every_code():
    table = (Path(__file__).parents[2] / "docs/python.md").read_text().partition("| About | Codes |")[2]
    assert sorted(re.findall(r"`(\w+)`", table.partition("\n\n")[0])) == sorted(get_args(ErrorCode))


@pytest.mark.parametrize(
    ("recipe", "code"), [("no-such-recipe", "not_found"), ({"name": "no steps"}, "invalid_recipe")]
)
def test_a_refusal_names_its_cause_by_a_code(tmp_path, recipe, code):
    with pytest.raises(wfc.Refusal) as refused:
        wfc.compile(recipe, workspace=tmp_path)
    assert refused.value.code == code


def test_the_code_of_a_refusal_comes_back_from_the_process_that_drives_the_run(stage):
    stage.start("run", stage.recipe(step("a", "sleep 60")))
    with wfc.Client(stage.env["WFC_DB"]) as client, pytest.raises(wfc.Refusal) as refused:
        client.reply(stage.reached("a"), "Hello", node="b")
    assert refused.value.code == "unknown_node"
