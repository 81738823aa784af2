"""Builds recipes as plain data."""


def step(id, prompt="work", agent="scripted", **fields):
    return {"type": "step", "id": id, "agent": agent, "prompt": prompt, **fields}


def sequence(id, *children):
    return {"type": "sequence", "id": id, "steps": [*children]}


def repeat(id, *children, times=3, at_cap="abort", **fields):
    limits = {"maxIterations": times, "onMaxIterations": at_cap}
    return {"type": "repeat", "id": id, "steps": [*children]} | limits | fields


def parallel(id, join, *children):
    return {"type": "parallel", "id": id, "joinPolicy": join, "branches": [*children]}


def watch(id, command="true", config=None, **fields):
    return {"type": "watch", "id": id, "handler": "command", "config": {"command": command} | (config or {})} | fields


def stop_file(path="verdict.json", key="ok", value=True):
    return {"fileCheck": {"path": path, "jsonPath": key, "value": value}}


def recipe(*children, **fields):
    return {"name": "sample", "steps": [*children]} | fields


# What only `.wfc` recipes have.


def command(id, line="true", **fields):
    return {"type": "run", "id": id, "command": line, **fields}


def switch(id, on, cases, **fields):
    return {"type": "switch", "id": id, "on": on, "cases": cases, **fields}


def for_each(id, items, *children, name="item", **fields):
    return {"type": "forEach", "id": id, "items": items, "as": name, "maxItems": 5, "steps": [*children]} | fields


def try_(id, *children, handler=None, cleanup=None, **fields):
    parts = {"onFailure": handler, "finally": cleanup}
    node = {"type": "try", "id": id, "steps": [*children], **fields}
    return node | {key: part for key, part in parts.items() if part is not None}


def approval(id, message="Go on?", **fields):
    return {"type": "approval", "id": id, "message": message, **fields}
