"""One seed: a random run, an edit to its recipe, and a rerun, which must be a fresh run that pays for less."""

import copy
import random
from collections import Counter
from typing import NamedTuple

from tests.durability.actor import file_of, key_of
from tests.durability.fate import Fate
from tests.durability.judge import judge, judge_changes, what_happened
from tests.durability.person import operate
from tests.durability.simulation import actor_for, random_crashes
from tests.support.random_language import blocks, nodes_in, random_wfc_recipe, write_includes
from tests.support.random_recipes import random_recipe
from tests.support.recipes import step
from tests.support.repositories import Repo
from tests.support.rig import Rig
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_runtime.service.recorder import LiveRecorder

TEXT_KEYS = {"step": "prompt", "run": "stdin"}
LEAVES = ("step", "run", "watch", "approval")


async def simulate_rerun(seed, runs, folder, dialect, git):
    """With `git` the runs take real checkpoints, and the files are judged too."""
    rng, fate, workspace = random.Random(seed), Fate(seed), folder / f"workspace-{seed}"
    repo = Repo(workspace, {"README": ""} if git else None)
    workspace.mkdir(exist_ok=True)
    recipe = random_wfc_recipe(rng, folder, isolate=git) if dialect == "wfc" else random_recipe(rng)
    actor, recorder = actor_for(recipe, fate, rng, workspace), LiveRecorder if git else None
    actor.writes_files = git
    with Rig(runs, workspace, actor, random_crashes(rng), recorder) as old:
        actor.rig = old
        await old.start(recipe, dialect=dialect, max_parallel=rng.choice([1, 8]))
        await operate(old, rng, fate, retries=dialect == "wfc" and not git and rng.random() < 0.3)
        before = judge(old, actor)
        if git:
            _judge_files(before, repo)

    edit = _random_edit(recipe, rng, dialect)
    start = rng.choice([*(node.id for node in old.history().nodes if node.status == "completed"), None])
    start = start if edit.kind == "none" else None
    fate.edited = {edit.node} if edit.kind == "text" else set()
    with Rig(runs, workspace, actor, random_crashes(rng), recorder) as rig:
        actor.rig = rig
        preview = await rig.rerun(old.id, edit.recipe, dialect, start)
        await operate(rig, rng, fate, retries=False)
        after = judge(rig, actor)
        if git:
            _judge_files(after, repo)

    started = {key_of(work.node, work.iterations) for work in (*rig.turns, *rig.polls)}
    owed = _reusable(Layout(recipe, edit.recipe), before, after, edit, start and key_of(start, ())[0])
    assert not started & owed, f"after the edit {edit.kind} of {edit.node}, it paid again for {started & owed}"
    reused = {key_of(node.id, node.iterations) for node in rig.history().nodes if node.reused}
    assert not started & reused and len(reused) == len(preview.reused)
    assert what_happened(old.history()) == before.actual, "the old run has changed"
    return Counter({edit.kind: 1, "reused": len(reused), "owed": len(owed), "started": len(started)})


def _judge_files(interpreter, repo):
    files, keys = {path.name: path for path in repo.top.glob("*.txt")}, interpreter.statuses
    assert set(files) <= set(map(file_of, keys)), "a file is left from work that was taken back"
    there = {key for key in keys if file_of(key) in files}
    judge_changes(interpreter, there)
    assert all(files[file_of(key)].read_text() == interpreter.prompts[key] for key in there & interpreter.writers)


class Edit(NamedTuple):
    kind: str
    node: str | None
    recipe: dict


def _random_edit(recipe, rng, dialect):
    """One that leaves the recipe valid."""
    while True:
        edited = copy.deepcopy(recipe)
        nodes = list(nodes_in(edited["steps"]))
        kind = rng.choice(["text"] * 3 + ["insert", "remove", "condition", "none"]) if nodes else "none"
        if kind == "none":
            return Edit(kind, None, recipe)
        node = rng.choice(nodes)
        lists = [edited["steps"], *(block for each in nodes if "branches" not in each for block in blocks(each))]
        block = next((block for block in lists if node in block), None)
        if kind == "text" and node["type"] in TEXT_KEYS:
            node[TEXT_KEYS[node["type"]]] += " edited"
        elif kind == "insert" and block and not _opens_a_file_loop(node, nodes):
            block.insert(block.index(node), step("n99", "n99"))
        elif kind == "remove" and block and len(block) > 1 and not _opens_a_file_loop(node, nodes):
            block.remove(node)
            if any(f"{each['id']}." in str(edited) for each in nodes_in([node])):  # Such braces would stay literal.
                continue
        elif kind == "condition" and node["type"] == "repeat" and node["onMaxIterations"] != "pause":
            node["maxIterations"] = node["maxIterations"] % 3 + 1
        elif kind == "condition" and "when" in node:
            del node["when"]
        else:
            continue
        write_includes(edited["steps"])
        if not analyse_data(edited, dialect=dialect).errors:
            return Edit(kind, node["id"], edited)
        write_includes(recipe["steps"])


def _opens_a_file_loop(node, nodes):
    """The interpreter takes a loop's first step to be the one that writes its stop file."""
    return any("fileCheck" in each.get("stopCondition", {}) and each["steps"][0] is node for each in nodes)


class Layout:
    """Which leaf is sure to come before which, in a recipe and an edit of it."""

    def __init__(self, *recipes):
        self.paths = {}  # By id: each container around the node, with the node's place in it.
        larger = max(recipes, key=lambda recipe: len(list(nodes_in(recipe["steps"]))))
        self._walk({"type": "sequence", "steps": larger["steps"]}, ())
        self.nodes = {node["id"]: node for node in nodes_in(larger["steps"])}

    def _walk(self, container, path):
        for place, node in enumerate(node for block in blocks(container) for node in block):
            self.paths[node["id"]] = (*path, (container, place))
            self._walk(node, self.paths[node["id"]])

    def around(self, key):
        """Each container, innermost first, as a key."""
        containers = [container for container, _ in self.paths[key[0]][1:]]
        for depth in reversed(range(len(containers))):
            loops = sum(each["type"] in ("repeat", "forEach") for each in containers[:depth])
            if containers[depth]["type"] == "forEach":
                yield containers[depth]["id"], key[1][: loops + 1]
            yield containers[depth]["id"], key[1][:loops]

    def is_safe_from(self, key, redone):
        """Whether nothing that is done about `redone` can touch `key`."""
        iterations = zip(key[1], redone[1], strict=False)
        for (container, own), (_, other) in zip(self.paths[key[0]], self.paths[redone[0]], strict=False):
            at_once = len(container.get("branches", ())) > 1 or container.get("concurrency", 1) > 1
            if container.get("finally") or (at_once and not container.get("isolate")):
                return False
            if container["type"] in ("repeat", "forEach") and len(set(counts := next(iterations))) > 1:
                return counts[0] < counts[1] and not at_once
            if own != other:
                return container["joinPolicy"] == "allSettled" if at_once and "branches" in container else own < other
        return False


def _reusable(layout, before, after, edit, start):
    """The old run's finished leaves that come before all that is changed, new, unsuccessful or named."""

    def leaves(interpreter):
        statuses = interpreter.statuses.items()
        return {key: it for key, it in statuses if layout.nodes[key[0]]["type"] in LEAVES and it != "skipped"}

    def is_handled(key):
        return all(any(run.statuses.get(each) == "completed" for each in layout.around(key)) for run in (before, after))

    old, new = leaves(before), leaves(after)
    redone = (set(old) ^ set(new)) | {key for key in before.statuses if key[0] == start}
    for key, status in old.items():
        is_edited = edit.kind == "text" and key[0] == edit.node
        is_named = start in (key[0], *(each[0] for each in layout.around(key)))
        has_changed = before.prompts.get(key) != after.prompts.get(key) or status != new.get(key)
        if is_edited or is_named or has_changed or not (status == "completed" or is_handled(key)):
            redone.add(key)
    if redone:
        redone |= {key for key in old if layout.nodes[key[0]]["type"] == "approval"}
    return {key for key in old if all(layout.is_safe_from(key, other) for other in redone)}
