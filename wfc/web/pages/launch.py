"""The form that starts a run."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc.web.pages import Context, Query
from wfc_compiler.values.types import as_text
from wfc_runtime.agents.backends import known_backends
from wfc_runtime.service.launch import Options, find_target, prepare_run
from wfc_runtime.service.runs import Runs
from wfc_runtime.workspace.discovery import list_recipes
from wfc_runtime.workspace.project import Project

INPUT_PREFIX = "input."  # Keeps a recipe's inputs apart from the form's other fields.


class Launcher(Struct, frozen=True):
    """Where the page starts runs, and the flags of `wfc ui` that hold for them all."""

    roots: tuple[str, ...]
    options: Options = Options()

    def project(self) -> Project:
        """Made anew each time, since recipes and settings change while the server runs."""
        return Project(Path(self.roots[0]), self.roots[1:])

    def trusts(self, workspace: str) -> bool:
        """`--trust` is for the server's own workspace, though the page shows the runs of all."""
        return self.options.trust and workspace == self.roots[0]


def context(launcher: Launcher, query: Query) -> Context:
    project = launcher.project()
    recipes = sorted(list_recipes(project), key=lambda found: found.origin == "bundled")
    chosen = next((found for found in recipes if found.name == query.get("recipe")), recipes[0])
    return {
        "workspace": str(project.workspace),
        "recipes": recipes,
        "chosen": chosen,
        "as_text": as_text,
        "prefix": INPUT_PREFIX,
        "backends": [name for name, each in known_backends(project.config).items() if each.locate(project.workspace)],
        "backend": project.config.backend,
    }


async def start(runs: Runs, launcher: Launcher, form: dict[str, str]) -> str:
    project, flags = launcher.project(), launcher.options
    rules = tuple(line.strip() for line in form.get("allow", "").splitlines() if line.strip())
    options = replace(
        flags,
        inputs={key.removeprefix(INPUT_PREFIX): value for key, value in form.items() if key.startswith(INPUT_PREFIX)},
        choices=replace(flags.choices, backend=form.get("backend") or None, allow=rules),
        label=form.get("label") or None,
        worktree="worktree" in form,
    )
    record = await prepare_run(find_target(project, form.get("recipe", "")), project, options)
    return await runs.start(record, detach=True)
