"""The state machines of a recipe, as `transitions` tables. Written by `wfc compile`; edit the recipe instead.

`build()` gives the root region's machine, and `build(BRANCH_ID)` that of one branch. To step through one, pass a
`model` that has the guards and actions named below as methods.
"""

# ruff: noqa: E501
# fmt: off
from transitions import Machine

RECIPE = "review-loop"

# For each region, the tables that each of its nodes is made of, and the edges between its nodes.
REGIONS = {
    "": {
        "nodes": {
            "plan": ["step by signal", "step", "leaf", "node"],
            "loop": ["repeat", "repeat until", "repeat until a file", "pause at the cap", "node"],
            "code": ["step by signal", "step", "leaf", "node"],
            "review": ["step by signal", "step", "leaf", "node"],
        },
        "wiring": [
            {"source": "start", "trigger": "proceed", "dest": "plan:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "plan:after", "trigger": "proceed", "dest": "code:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "code:after", "trigger": "proceed", "dest": "review:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "review:after", "trigger": "proceed", "dest": "loop:checking"},
            {"source": "loop:again", "trigger": "proceed", "dest": "code:running", "conditions": ["has_room"], "unless": ["held"], "before": ["next_iteration"]},
            {"source": "loop:after", "trigger": "proceed", "dest": "done"},
        ],
    },
}

# The transitions within a node. For the node `a`, the phase `running` is the state `a:running`.
TABLES = {
    "region": [
        {"source": "start", "trigger": "cancel", "dest": "cancelled"},
        {"source": "cancelled", "trigger": "retry", "dest": "start"},
    ],
    "leaf": [
        {"source": "asking", "trigger": "answered", "dest": "ready"},
        {"source": "ready", "trigger": "cancel", "dest": "aborted"},
        {"source": "asking", "trigger": "cancel", "dest": "aborted"},
        {"source": "stopping", "trigger": "cancel", "dest": "stopping"},
        {"source": "stopping", "trigger": "stopped", "dest": "aborted"},
        {"source": "stopping", "trigger": "recover", "dest": "aborted"},
        {"source": "failed", "trigger": "retry", "dest": "ready", "before": ["reset"]},
        {"source": "aborted", "trigger": "retry", "dest": "ready", "before": ["reset"]},
    ],
    "node": [
        {"source": "after", "trigger": "cancel", "dest": "halted"},
        {"source": "halted", "trigger": "retry", "dest": "after"},
    ],
    "pause at the cap": [
        {"source": "checking", "trigger": "unmatched", "dest": "capped", "before": ["reach_cap"]},
        {"source": "stale", "trigger": "resume", "dest": "capped", "before": ["reach_cap"]},
        {"source": "capped", "trigger": "extend", "dest": "again"},
        {"source": "capped", "trigger": "complete", "dest": "after", "before": ["waive_condition"]},
        {"source": "capped", "trigger": "cancel", "dest": "aborted"},
    ],
    "repeat": [
        {"source": "checking", "trigger": "unmatched", "dest": "again", "conditions": ["below_cap"]},
        {"source": "checking", "trigger": "recover", "dest": "checking"},
        {"source": "checking", "trigger": "cancel", "dest": "aborted"},
        {"source": "aborted", "trigger": "retry", "dest": "checking"},
        {"source": "again", "trigger": "cancel", "dest": "shelved"},
        {"source": "shelved", "trigger": "retry", "dest": "again"},
    ],
    "repeat until": [
        {"source": "checking", "trigger": "matched", "dest": "after"},
        {"source": "checking", "trigger": "failed", "dest": "failed"},
        {"source": "failed", "trigger": "retry", "dest": "checking"},
    ],
    "repeat until a file": [
        {"source": "checking", "trigger": "stale", "dest": "stale"},
        {"source": "stale", "trigger": "resume", "dest": "again", "conditions": ["below_cap"]},
        {"source": "stale", "trigger": "complete", "dest": "after", "before": ["waive_condition"]},
        {"source": "stale", "trigger": "cancel", "dest": "aborted"},
    ],
    "step": [
        {"source": "running", "trigger": "faulted", "dest": "backoff", "conditions": ["has_attempts_left"]},
        {"source": "running", "trigger": "faulted", "dest": "failed"},
        {"source": "running", "trigger": "failed", "dest": "failed"},
        {"source": "running", "trigger": "suspended", "dest": "suspended"},
        {"source": "running", "trigger": "asked", "dest": "asking"},
        {"source": "running", "trigger": "recover", "dest": "ready"},
        {"source": "running", "trigger": "cancel", "dest": "stopping", "before": ["stop_work"]},
        {"source": "waiting", "trigger": "replied", "dest": "ready", "before": ["join_replies"]},
        {"source": "backoff", "trigger": "due", "dest": "ready"},
        {"source": "suspended", "trigger": "due", "dest": "ready"},
        {"source": "suspended", "trigger": "resume", "dest": "ready"},
        {"source": "ready", "trigger": "proceed", "dest": "running", "conditions": ["may_take_turn"]},
        {"source": "waiting", "trigger": "cancel", "dest": "aborted"},
        {"source": "backoff", "trigger": "cancel", "dest": "aborted"},
        {"source": "suspended", "trigger": "cancel", "dest": "aborted"},
    ],
    "step by signal": [
        {"source": "running", "trigger": "finished", "dest": "failed", "conditions": ["signalled_error"]},
        {"source": "running", "trigger": "finished", "dest": "waiting", "conditions": ["wants_input"]},
        {"source": "running", "trigger": "finished", "dest": "ready", "conditions": ["has_reply"]},
        {"source": "running", "trigger": "finished", "dest": "after", "before": ["publish"]},
    ],
}

ON_ENTER = {
    "running": "start_turn",
    "checking": "start_check",
    "backoff": "set_backoff",
}


def build(region="", model=Machine.self_literal):
    edges = list(TABLES["region"])
    for node, tables in REGIONS[region]["nodes"].items():
        for table in tables:
            edges += [row | {"source": f"{node}:{row['source']}", "dest": f"{node}:{row['dest']}"} for row in TABLES[table]]
    edges += REGIONS[region]["wiring"]
    names = dict.fromkeys(name for edge in edges for name in (edge["source"], edge["dest"]))
    states = [{"name": name, "on_enter": ON_ENTER.get(name.rpartition(":")[2])} for name in names]
    return Machine(model, states=states, transitions=edges, initial="start", auto_transitions=False)
