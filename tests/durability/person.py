"""Whoever looks after a simulated run: deals with each pause, and meddles now and then."""

import json

from tests.durability.actor import key_of
from wfc_runtime.core.events import Approve, Cancel, PauseRun, Permit, Reply, Resume, Retry
from wfc_runtime.core.state import FINAL
from wfc_runtime.engine.requests import Revise


async def operate(rig, rng, fate, retries, new_steps=None):
    """Returns once the run has ended. `new_steps` gives nodes to revise it with."""
    meddling, cancelled, answers = rng.choice([0, 2, 5]), False, []
    for number in range(3000):
        view = await rig.rest(rng.choice([None, 8 * rng.random()]) if not meddling else 3 * rng.random())
        detach = rng.random() < 0.2
        if view.status in FINAL and not rig.runs.is_driving(rig.id):
            assert not rig.processes, "a process outlived its run"
            if not cancelled and not (retries and meddling and view.status != "completed"):
                return
            nodes = [node.id for node in view.nodes if node.status in ("failed", "aborted")]
            if await rig.send(Retry(None if cancelled else rng.choice([None, *nodes])), detach):
                cancelled, meddling = False, max(meddling - 1, 0)
            cancelled &= view.status != "completed"
        elif meddling and rng.random() < 0.6:
            meddling -= 1
            action = rng.choice(["pause", "steer", "interrupt", *["cancel"] * retries, *["revise"] * bool(new_steps)])
            if action == "interrupt":
                await rig.interrupt()
            elif action == "cancel":
                cancelled |= await rig.send(Cancel(now=rng.random() < 0.3))
            elif action == "revise":
                await _revise(rig, new_steps())
            else:
                await rig.send(PauseRun() if action == "pause" else Reply(f"steer {number}", is_guidance=True), detach)
        elif view.pauses:
            if answers and rng.random() < 0.2:
                stale = rng.choice(answers)
                assert not await rig.send(stale), f"{stale} was taken twice"
            pause = rng.choice(view.pauses)
            control = _way_on(pause, view, fate, rig.plan, number)
            if await rig.send(control, detach) and control.question:
                answers.append(control)
        else:
            assert view.status != "paused", "paused for no reason"
    raise AssertionError("the run does not end")


async def _revise(rig, steps):
    if await rig.send(Revise("revision.json", json.dumps({"steps": steps}))):
        kept = len(rig.plan.recipe.children) - len(steps)
        rig.recipe = rig.recipe | {"steps": [*rig.recipe["steps"][:kept], *steps]}


def _way_on(pause, view, fate, plan, number):
    """A page names the question that it shows, and needs no more than that."""
    if pause.node is None:
        return Resume(limits=_more_budget(view) if pause.reason == "budget" else {})
    aim = {"node": str(pause.ref) if number % 2 else None, "question": pause.question}
    key = key_of(pause.node, pause.iterations)
    match pause.reason:
        case "need_input":
            return Reply(f"answer {number}", **aim)
        case "permission":
            return Permit("allow", **aim)
        case "approval" if plan.nodes[pause.node].timeout is None:
            choice = fate.approval(*key)
            return Approve(choice is not None, choice=choice if pause.choices else None, **aim)
        case "approval":
            return Resume()
        case "conflict":
            return Resume(keep="copy", **aim)
        case "max_iterations":
            loop = next(each for each in view.nodes if each.ref == pause.ref)
            granted = plan.nodes[loop.id].max_iterations + fate.extension(*key)
            return Resume(extend=1, **aim) if loop.cap < granted else Resume(complete_loop=True, **aim)
        case "stale_file":
            assert not fate.gives_verdicts(plan.nodes[pause.node].children[0].id), "a fresh file was called stale"
    return Resume(**aim)


def _more_budget(view):
    summary = view.summary
    return {"max_turns": summary.turns + 4, "max_time": summary.seconds + 200, "max_cost": summary.turns / 4 + 1}
