"""The examples in the page on Python, run as they stand."""

import re
from pathlib import Path

from tests.support.repositories import Repo

PAGE = Path(__file__).parents[2] / "docs/python.md"


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Repo(tmp_path, {})
    names = {}
    for code in re.findall(r"(?ms)^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8")):
        exec(code, names)
    assert len(names["runs"]) == 3
