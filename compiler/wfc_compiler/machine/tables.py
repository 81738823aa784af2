"""Every transition that a node can make, as literal tables.

A row is `source trigger dest`, then any guards (`?must` hold, `!must_not`) and actions (`/do`). Sources and
destinations are phases of one node; `a,b` stands for a row each. Among rows with the same source and trigger, the first
whose guards pass is taken. The edges between nodes are added in `lower`.
"""

from typing import NamedTuple


class Row(NamedTuple):
    source: str
    trigger: str
    dest: str
    conditions: tuple[str, ...]
    unless: tuple[str, ...]
    before: tuple[str, ...]


def table(text: str) -> tuple[Row, ...]:
    rows = []
    for sources, trigger, dest, *words in map(str.split, text.strip().splitlines()):
        marked = [tuple(word[1:] for word in words if word[0] == mark) for mark in "?!/"]
        rows += [Row(source, trigger, dest, *marked) for source in sources.split(",")]
    return tuple(rows)


REGION = table("""
    start               cancel      cancelled
    cancelled           retry       start
""")

EVERY_NODE = table("""
    after               cancel      halted
    halted              retry       after
""")

LEAF = table("""
    asking              answered    ready
    ready,asking        cancel      aborted
    stopping            cancel      stopping
    stopping            stopped     aborted
    stopping            recover     aborted
    failed,aborted      retry       ready       /reset
""")

STEP = table("""
    running             faulted     backoff     ?has_attempts_left
    running             faulted     failed
    running             failed      failed
    running             suspended   suspended
    running             asked       asking
    running             recover     ready
    running             cancel      stopping    /stop_work
    waiting             replied     ready
    backoff,suspended   due         ready
    suspended           resume      ready
    ready               proceed     running     ?may_take_turn
    waiting,backoff,suspended cancel aborted
""")

STEP_BY_SIGNAL = table("""
    running             finished    failed      ?signalled_error
    running             finished    ready       ?has_reply
    running             finished    waiting     ?wants_input
    running             finished    after       /publish
""")

STEP_BY_COMPLETION = table("""
    running             finished    checking
    checking            matched     ready       ?has_reply
    checking            matched     after       /publish
    checking            unmatched   failed      ?signalled_error
    checking            unmatched   ready       ?has_reply
    checking            unmatched   waiting
    checking            failed      failed
    checking            recover     checking
    checking            cancel      aborted
""")

# These come before WATCH's rows, so that the timeout is looked at first.
WATCH_TIMEOUT = table("""
    polling             quiet       after       ?idle_too_long /time_out
    idle                due         after       ?idle_too_long /time_out
""")

WATCH = table("""
    polling             activity    after
    polling             terminal    after       /latch
    polling             quiet       ready       ?held
    polling             quiet       idle
    polling             failed      failed
    polling             suspended   suspended
    polling             asked       asking
    polling             recover     ready
    polling             cancel      stopping    /stop_work
    idle                due         ready
    idle                pause       ready
    suspended           due         ready
    suspended           resume      ready
    ready               proceed     polling     !held
    idle,suspended      cancel      aborted
""")

# In the tables of loops, CAP is where the loop's `onMaxIterations` leads.
REPEAT = table("""
    checking            unmatched   again       ?below_cap
    checking            unmatched   CAP         /reach_cap
    checking            recover     checking
    checking            cancel      aborted
    aborted             retry       checking
    again               cancel      shelved
    shelved             retry       again
""")

REPEAT_UNTIL = table("""
    checking            matched     after       /meet_condition
    checking            failed      failed
    failed              retry       checking
""")

REPEAT_UNTIL_FILE = table("""
    checking            stale       stale
    stale               resume      again       ?below_cap
    stale               resume      CAP         /reach_cap
    stale               complete    after       /waive_condition
    stale               cancel      aborted
""")

CAP_PHASE = {"abort": "exhausted", "continue": "after", "pause": "capped"}
AT_CAP = {
    "abort": table("""
        exhausted       retry       again       /restart
    """),
    "continue": (),
    "pause": table("""
        capped          extend      again
        capped          complete    after       /waive_condition
        capped          cancel      aborted
    """),
}

PARALLEL = table("""
    failing             branch      failed      ?all_ended /blame_branches
    draining            branch      aborted     ?all_ended
    joining             cancel      draining    /cancel_branches
    failing,draining    cancel      draining
""")

JOIN = {
    "all": table("""
        joining         branch      after       ?all_completed
        joining         branch      failing     ?any_failed /cancel_branches
        failed,aborted  retry       joining     /retry_every_branch
    """),
    "allSettled": table("""
        joining         branch      after       ?all_completed
        joining         branch      failing     ?any_failed !any_running /cancel_branches
        failed,aborted  retry       joining     /retry_chosen_branches
    """),
    "any": table("""
        joining         branch      winning     ?any_completed /cancel_branches
        joining         branch      failing     ?all_ended
        winning         branch      after       ?all_ended
        winning         cancel      draining
        failed,aborted  retry       joining     /retry_chosen_branches
    """),
}
