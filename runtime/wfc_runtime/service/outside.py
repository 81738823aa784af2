"""The commands of a run that the sandbox did not confine, and whose effects going back may not reach."""

import msgspec

from wfc_compiler import ir
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.config import command_line
from wfc_runtime.core.log import RanOutside
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.service.runs import Runs


def commands_outside(runs: Runs, record: StoredRun, first_line: int) -> list[str]:
    """Each once, in order, from that line of the log on."""
    programs = msgspec.json.decode(record.agents, type=AgentSet).programs
    commands = [
        (line.number, line.event.command)
        for line in runs.store.recorded_lines(record, (), first_line)
        if isinstance(line.event, RanOutside)
    ]
    for span in record.timeline.spans:
        node = record.run.plan.nodes[span.node]
        if span.line < first_line or span.kind != "turn":
            continue
        if isinstance(node, ir.Step) and node.agent in programs and not programs[node.agent].sandbox:
            commands.append((span.line, programs[node.agent].line))
        elif isinstance(node, ir.RunNode) and not node.sandbox:
            commands.append((span.line, command_line(node.command)))
    return list(dict.fromkeys(command for _, command in sorted(commands)))
