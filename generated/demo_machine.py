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
            "each": ["isolate", "forEach", "node"],
        },
        "wiring": [
            {"source": "start", "trigger": "proceed", "dest": "each:joining", "unless": ["held"]},
            {"source": "each:after", "trigger": "proceed", "dest": "done"},
        ],
    },
    "rounds": {
        "nodes": {
            "rounds": ["repeat", "repeat until", "abort at the cap", "node"],
            "fix": ["step by signal", "step", "leaf", "node"],
            "tests": ["run, with setbacks", "leaf", "run that continues", "setback", "node"],
        },
        "wiring": [
            {"source": "start", "trigger": "proceed", "dest": "fix:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "fix:after", "trigger": "proceed", "dest": "tests:running", "conditions": ["has_room"], "unless": ["held"]},
            {"source": "tests:after", "trigger": "proceed", "dest": "rounds:checking"},
            {"source": "rounds:again", "trigger": "proceed", "dest": "fix:running", "conditions": ["has_room"], "unless": ["held"], "before": ["next_iteration"]},
            {"source": "rounds:after", "trigger": "proceed", "dest": "done"},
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
    "forEach": [
        {"source": "joining", "trigger": "branch", "dest": "joining", "conditions": ["has_ended_item"], "before": ["close_items"]},
        {"source": "joining", "trigger": "branch", "dest": "after", "conditions": ["all_ended"]},
        {"source": "joining", "trigger": "failed", "dest": "failed"},
        {"source": "joining", "trigger": "cancel", "dest": "draining", "before": ["cancel_branches"]},
        {"source": "draining", "trigger": "cancel", "dest": "draining"},
        {"source": "draining", "trigger": "branch", "dest": "aborted", "conditions": ["all_ended"], "before": ["close_items"]},
        {"source": "failed", "trigger": "retry", "dest": "joining", "before": ["retry_items"]},
        {"source": "aborted", "trigger": "retry", "dest": "joining", "before": ["retry_items"]},
    ],
    "isolate": [
        {"source": "joining", "trigger": "branch", "dest": "merging", "conditions": ["has_merge_due"]},
        {"source": "failing", "trigger": "branch", "dest": "merging", "conditions": ["has_merge_due"]},
        {"source": "winning", "trigger": "branch", "dest": "merging", "conditions": ["has_merge_due"]},
        {"source": "joining", "trigger": "branch", "dest": "copying", "conditions": ["needs_copies"]},
        {"source": "copying", "trigger": "finished", "dest": "joining"},
        {"source": "merging", "trigger": "finished", "dest": "joining"},
        {"source": "copying", "trigger": "recover", "dest": "joining"},
        {"source": "merging", "trigger": "recover", "dest": "joining"},
        {"source": "copying", "trigger": "suspended", "dest": "blocked"},
        {"source": "merging", "trigger": "suspended", "dest": "blocked"},
        {"source": "copying", "trigger": "cancel", "dest": "stopping", "before": ["stop_work", "cancel_branches"]},
        {"source": "merging", "trigger": "cancel", "dest": "stopping", "before": ["stop_work", "cancel_branches"]},
        {"source": "blocked", "trigger": "resume", "dest": "joining"},
        {"source": "blocked", "trigger": "cancel", "dest": "draining", "before": ["cancel_branches"]},
        {"source": "stopping", "trigger": "cancel", "dest": "stopping"},
        {"source": "stopping", "trigger": "stopped", "dest": "draining"},
        {"source": "stopping", "trigger": "recover", "dest": "draining"},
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
    "run that continues": [
        {"source": "setback", "trigger": "proceed", "dest": "after", "conditions": ["is_excusable"], "before": ["carry_on"]},
    ],
    "run, with setbacks": [
        {"source": "running", "trigger": "finished", "dest": "setback", "conditions": ["lacks_result"], "before": ["blame_result"]},
        {"source": "running", "trigger": "finished", "dest": "after", "before": ["publish"]},
        {"source": "running", "trigger": "failed", "dest": "setback"},
        {"source": "running", "trigger": "suspended", "dest": "suspended"},
        {"source": "running", "trigger": "asked", "dest": "asking"},
        {"source": "running", "trigger": "recover", "dest": "ready"},
        {"source": "running", "trigger": "cancel", "dest": "stopping", "before": ["stop_work"]},
        {"source": "suspended", "trigger": "due", "dest": "ready"},
        {"source": "suspended", "trigger": "resume", "dest": "ready"},
        {"source": "suspended", "trigger": "cancel", "dest": "aborted"},
        {"source": "ready", "trigger": "proceed", "dest": "running", "conditions": ["may_take_turn"]},
    ],
    "setback": [
        {"source": "setback", "trigger": "proceed", "dest": "failed"},
        {"source": "setback", "trigger": "cancel", "dest": "aborted"},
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
    "copying": "start_copying",
    "merging": "start_merging",
    "joining": "fork",
    "winning": "review",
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
