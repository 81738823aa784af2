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
