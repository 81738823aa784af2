import os
from collections.abc import Iterator
from pathlib import Path

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Outline, Place
from wfc_compiler.diagnostics.rule import Finding, Rule, quote

RULE = Rule(
    "path-outside-workspace",
    "error",
    "Kiro",
    "A stop file or a `prRef` lies outside the workspace.",
    "Such a path would fail its node. A path that holds a template is judged when its value is known.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: pause
    stopCondition:
      fileCheck: {path: ../checks.json, jsonPath: ok, value: true}
    steps:
      - {type: step, id: fix, agent: wf-coder, prompt: Fix the build and write checks.json.}
""",
    fix=("../checks.json", "checks.json"),
)


def check(outline: Outline) -> Iterator[Finding]:
    paths: list[tuple[Place, tuple[str, ...], ir.Template]]
    paths = [(place, (key, "fileCheck", "path"), c.file.path) for place, key, c in outline.conditions() if c.file]
    for place, watch in outline.each(ir.Watch):
        if watch.handler == "github-pr" and "prRef" in watch.templates:
            paths.append((place, ("config", "prRef"), watch.templates["prRef"]))
    for place, keys, path in paths:
        if len(path) == 1 and isinstance(path[0], str) and _is_outside(path[0], outline.context.roots):
            help = "keep the file inside the workspace, or add its folder with --add-dir"
            yield place.finding(RULE, place.span(*keys), f"{quote(path[0])} is outside the workspace", help)


def _is_outside(path: str, roots: tuple[str, ...]) -> bool:
    """Links may change before the run, so the path must be outside both as written and as it now resolves."""
    if not roots or "\0" in path:
        return False
    full = os.path.join(roots[0], path)
    ways = (os.path.abspath, os.path.realpath)
    return not any(Path(resolve(full)).is_relative_to(resolve(root)) for resolve in ways for root in roots)
