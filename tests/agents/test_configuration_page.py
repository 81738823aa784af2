"""docs/configuration.md lists every key of `wfc.toml`, under its table."""

import re
from pathlib import Path

from msgspec import inspect

from wfc_runtime.config import Config


def keys_of(table, path=""):
    for field in table.fields:
        match field.type:
            case inspect.StructType():
                yield from keys_of(field.type, f"[{field.encode_name}]")
            case inspect.DictType(value_type=inspect.StructType() as named):
                yield from keys_of(named, f"[{field.encode_name}.NAME]")
            case inspect.ListType(item_type=inspect.StructType() as listed):
                yield from keys_of(listed, f"[{path[:-1]}.{field.encode_name}]]")
            case _:
                yield path, field.encode_name


def test_the_page_has_every_key_and_no_other():
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text(encoding="utf-8")
    listed, table = set(), ""
    for heading, keys in re.findall(r"(?m)^\|(.*?)\|(.*?)\|", page.split("\n## ")[1]):
        table = heading.strip(" `") if "[" in heading else table
        listed |= {(table, key) for key in re.findall(r"`(\w+)`", keys)}

    assert listed == set(keys_of(inspect.type_info(Config)))
