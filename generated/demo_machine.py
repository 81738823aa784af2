"""The state machines of a recipe, as `transitions` tables. Written by `wfc compile`; edit the recipe instead.

`build()` gives the root region's machine, and `build(BRANCH_ID)` that of one branch. To step through one, pass a
`model` that has the guards and actions named below as methods.
"""

# ruff: noqa: E501
# fmt: off
from transitions import Machine

RECIPE = "demo"

# For each region, the tables that each of its nodes is made of, and the edges between its nodes.
REGIONS = {
    "": {
        "nodes": {
            "report": ["watch timeout", "watch", "leaf", "node"],
            "until-green": ["repeat", "repeat until", "abort at the cap", "node"],
            "fix": ["step by signal", "step", "leaf", "node"],
            "test": ["step by signal", "step", "leaf", "node"],
            "checks": ["join all", "parallel", "node"],
            "write-up": ["step by signal", "step", "leaf", "node"],
        },
        "wiring": [
            {"source": "start", "trigger": "proceed", "dest": "report:polling", "unless": ["held"]},
            {"source": "report:after", "trigger": "proceed", "dest": "fix:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "fix:after", "trigger": "proceed", "dest": "test:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "test:after", "trigger": "proceed", "dest": "until-green:checking"},
            {"source": "until-green:again", "trigger": "proceed", "dest": "fix:running", "conditions": ["has_room"], "unless": ["held"], "before": ["next_iteration"]},
            {"source": "until-green:after", "trigger": "proceed", "dest": "checks:joining", "unless": ["held"]},
            {"source": "checks:after", "trigger": "proceed", "dest": "write-up:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "write-up:after", "trigger": "proceed", "dest": "done"},
        ],
    },
    "doc-examples": {
        "nodes": {
            "doc-examples": ["step by signal", "step", "leaf", "node"],
        },
        "wiring": [
            {"source": "start", "trigger": "proceed", "dest": "doc-examples:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "doc-examples:after", "trigger": "proceed", "dest": "done"},
        ],
    },
    "indentation": {
        "nodes": {
            "indentation": ["step by signal", "step", "leaf", "node"],
        },
        "wiring": [
            {"source": "start", "trigger": "proceed", "dest": "indentation:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "indentation:after", "trigger": "proceed", "dest": "done"},
        ],
    },
}

# The transitions within a node. For the node `a`, the phase `running` is the state `a:running`.
TABLES = {
    "region": [
        {"source": "start", "trigger": "cancel", "dest": "cancelled"},
        {"source": "cancelled", "trigger": "retry", "dest": "start"},
    ],
    "abort at the cap": [
        {"source": "checking", "trigger": "unmatched", "dest": "exhausted", "before": ["reach_cap"]},
        {"source": "stale", "trigger": "resume", "dest": "exhausted", "before": ["reach_cap"]},
        {"source": "exhausted", "trigger": "retry", "dest": "again", "before": ["restart"]},
    ],
    "join all": [
        {"source": "joining", "trigger": "branch", "dest": "after", "conditions": ["all_completed"]},
        {"source": "joining", "trigger": "branch", "dest": "failing", "conditions": ["any_failed"], "before": ["cancel_branches"]},
        {"source": "failed", "trigger": "retry", "dest": "joining", "before": ["retry_every_branch"]},
        {"source": "aborted", "trigger": "retry", "dest": "joining", "before": ["retry_every_branch"]},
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
    "parallel": [
        {"source": "failing", "trigger": "branch", "dest": "failed", "conditions": ["all_ended"], "before": ["blame_branches"]},
        {"source": "draining", "trigger": "branch", "dest": "aborted", "conditions": ["all_ended"]},
        {"source": "joining", "trigger": "cancel", "dest": "draining", "before": ["cancel_branches"]},
        {"source": "failing", "trigger": "cancel", "dest": "draining"},
        {"source": "draining", "trigger": "cancel", "dest": "draining"},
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
    "watch": [
        {"source": "polling", "trigger": "activity", "dest": "after"},
        {"source": "polling", "trigger": "terminal", "dest": "after", "before": ["latch"]},
        {"source": "polling", "trigger": "quiet", "dest": "ready", "conditions": ["held"]},
        {"source": "polling", "trigger": "quiet", "dest": "idle"},
        {"source": "polling", "trigger": "failed", "dest": "failed"},
        {"source": "polling", "trigger": "suspended", "dest": "suspended"},
        {"source": "polling", "trigger": "asked", "dest": "asking"},
        {"source": "polling", "trigger": "recover", "dest": "ready"},
        {"source": "polling", "trigger": "cancel", "dest": "stopping", "before": ["stop_work"]},
        {"source": "idle", "trigger": "due", "dest": "ready"},
        {"source": "idle", "trigger": "pause", "dest": "ready"},
        {"source": "suspended", "trigger": "due", "dest": "ready"},
        {"source": "suspended", "trigger": "resume", "dest": "ready"},
        {"source": "ready", "trigger": "proceed", "dest": "polling", "unless": ["held"]},
        {"source": "idle", "trigger": "cancel", "dest": "aborted"},
        {"source": "suspended", "trigger": "cancel", "dest": "aborted"},
    ],
    "watch timeout": [
        {"source": "polling", "trigger": "quiet", "dest": "after", "conditions": ["idle_too_long"], "before": ["time_out"]},
        {"source": "idle", "trigger": "due", "dest": "after", "conditions": ["idle_too_long"], "unless": ["overslept"], "before": ["time_out"]},
        {"source": "idle", "trigger": "recover", "dest": "ready", "conditions": ["idle_too_long"]},
    ],
}

ON_ENTER = {
    "running": "start_turn",
    "polling": "start_poll",
    "checking": "start_check",
    "backoff": "set_backoff",
    "idle": "set_next_poll",
    "joining": "fork",
    "failing": "review",
    "draining": "review",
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
