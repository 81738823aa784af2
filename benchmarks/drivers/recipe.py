"""A trial's shape as a wfc recipe, whose steps all name the agent `agent`."""

import json
from pathlib import Path

from benchmarks.drivers.trial import Trial


def write_recipe(trial: Trial) -> Path:
    shape = trial.shape
    nodes: list[dict[str, object]] = [{"type": "step", "id": n, "agent": "agent", "prompt": "go"} for n in trial.names]
    if shape.side_by_side:
        nodes = [{"type": "parallel", "id": "fan", "joinPolicy": "all", "branches": nodes}]
    if shape.items_at_once:
        items = {"items": list(range(shape.rounds)), "as": "item", "maxItems": shape.rounds}
        nodes = [{"type": "forEach", "id": "each", "steps": nodes, "concurrency": shape.items_at_once, **items}]
    elif shape.rounds > 1:
        cap = {"maxIterations": shape.rounds, "onMaxIterations": "continue"}
        nodes = [{"type": "repeat", "id": "loop", "steps": nodes, **cap}]
    path = trial.folder / "trial.wfc.json"
    path.write_text(json.dumps({"name": "trial", "steps": nodes}))
    return path
