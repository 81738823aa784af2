"""`isolate`: the rows that a parallel or a forEach gains, to copy the files for its branches and merge them back."""

from wfc_compiler.nodes.rows import table

# These come before the node's own, so that it is never left with a merge due. Every way back leads to `joining`,
# whose rows then decide again how the branches stand.
# fmt: off
ISOLATE = table("isolate", """
    joining,failing,winning     branch      merging     ?has_merge_due
    joining                     branch      copying     ?needs_copies
    copying,merging             finished    joining
    copying,merging             recover     joining
    copying,merging             suspended   blocked
    copying,merging             cancel      stopping    /stop_work /cancel_branches
    blocked                     resume      joining
    blocked                     cancel      draining    /cancel_branches
    stopping                    cancel      stopping
    stopping                    stopped     draining
    stopping                    recover     draining
""")
# fmt: on
