"""From the controls of a scenario to the run's own."""

import json

from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.core.events import Approve, Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.engine.requests import AnyControl, Revise
from wfc_runtime.testing.scenarios.scenario import ScriptedControl


def trigger_of(control: ScriptedControl) -> Trigger | None:
    """What a node that waits for this control would take."""
    if control.do == "resume":
        return Trigger.EXTEND if control.extend else Trigger.COMPLETE if control.complete_loop else Trigger.RESUME
    if control.do in ("approve", "reject"):
        return Trigger.APPROVED
    return {"reply": Trigger.REPLIED, "allow": Trigger.ANSWERED, "deny": Trigger.ANSWERED}.get(control.do)


def control_of(scripted: ScriptedControl) -> AnyControl:
    match scripted.do:
        case "pause":
            return PauseRun()
        case "cancel":
            return Cancel(now=scripted.now)
        case "resume":
            return Resume(scripted.node, scripted.extend, scripted.complete_loop, dict(scripted.limits))
        case "reply":
            return Reply(scripted.text, scripted.node)
        case "allow" | "deny":
            return Permit(scripted.do, scripted.node, scripted.always)
        case "approve" | "reject":
            return Approve(scripted.do == "approve", scripted.node, scripted.choice, scripted.comment)
        case "retry":
            return Retry(scripted.node)
        case "revise":
            return Revise("revision.json", json.dumps({"steps": scripted.steps}, indent=1))
