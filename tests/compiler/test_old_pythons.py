"""Before 3.11.5, as on Debian 12, Python can match a group wrongly if its quantifier is possessive."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_group_has_a_possessive_quantifier():
    files = [*ROOT.glob("compiler/**/*.py"), *ROOT.glob("grammars/**/*.lark")]
    found = [path.name for path in files if re.search(r"\)[*+?]\+", path.read_text(encoding="utf-8"))]
    assert files and not found, "write (?>(?:…)*) in place of (?:…)*+"


def test_an_ordinary_users_python_fills_in_templates(ordinary):
    steps = [{"type": "run", "id": "a", "command": "cat", "stdin": 'Build "{{ticket}}" {now}', "when": 'ticket != ""'}]
    file = ordinary.write("a.wfc.json", {"name": "a", "inputs": {"ticket": "string"}, "steps": steps})
    assert ordinary.json("run", file, "--ticket", "T-1")["nodes"][0]["output"] == 'Build "T-1" {now}'
