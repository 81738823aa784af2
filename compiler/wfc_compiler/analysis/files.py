"""Finds and reads the files that a recipe names: prompt files, and the recipes that it includes."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from wfc_compiler import ir
from wfc_compiler.analysis.context import Context
from wfc_compiler.diagnostics.report import Diagnostic
from wfc_compiler.diagnostics.rule import Help, Rule, did_you_mean, quote
from wfc_compiler.errors import Refusal
from wfc_compiler.schema.shapes import Dialect
from wfc_compiler.syntax import limits
from wfc_compiler.syntax.source import MAX_BYTES, Source, read_source

BAD_PROMPT_FILE = Rule(
    "bad-prompt-file",
    "error",
    "wfc",
    "A `promptFile` cannot be read.",
    "The path is relative to the recipe. It must lead to a text file in the workspace or beneath the recipe's folder.",
    example="""\
name: demo
steps:
  - {type: step, id: review, agent: wf-coder, promptFile: reveiw.md}
""",
    fix=("reveiw", "review"),
    suffix="wfc",
    files={"review.md": "Review the change."},
)
BAD_INCLUDE = Rule(
    "bad-include",
    "error",
    "wfc",
    "An included recipe cannot be used.",
    "The path is relative to the recipe that includes it, or is `bundled://NAME`, and must lead to a valid recipe. "
    f"Includes nest {limits.MAX_INCLUDE_DEPTH} deep at most, and not in a cycle. A `.workflow` file can include only "
    "others of its kind.",
    example="""\
name: demo
steps:
  - {type: include, id: checks, path: demo.wfc.yaml}
""",
    fix=("demo.wfc", "checks.wfc"),
    suffix="wfc",
    files={"checks.wfc.yaml": "name: checks\nsteps: [{type: run, id: tests, command: npm test}]"},
)

BUNDLED = "bundled://"
_RECIPE_SUFFIX = re.compile(r"(?i)\.(workflow|wfc)\.(json|ya?ml)\Z")


class Unusable(Exception):
    def __init__(self, message: str, help: Help) -> None:
        self.message, self.help = message, help


def dialect_of(file_name: str) -> Dialect:
    suffix = _RECIPE_SUFFIX.search(file_name)
    return "wfc" if suffix and suffix[1].lower() == "wfc" else "kiro"


class Files:
    """Serves one recipe and all that it includes, so that each file is read and checked once.

    `embedded` has, by the id of its include, each recipe that a plan already holds.
    """

    def __init__(
        self,
        context: Context,
        analyse: "Callable[[Source, Files], tuple[ir.Recipe | None, tuple[Diagnostic, ...]]]",
        embedded: Mapping[str, ir.Recipe],
    ) -> None:
        self.context, self._analyse, self._embedded = context, analyse, embedded
        self.diagnostics: list[Diagnostic] = []  # Of included recipes.
        self.paths: list[Path] = []
        self._sources: dict[Path, Source] = {}
        self._recipes: dict[Path, ir.Recipe | None] = {}
        self._including: list[Source] = []

    def prompt(self, holder: Source, name: str) -> Source:
        source = self._read(holder, name, anywhere=False)
        if source.size > MAX_BYTES:
            raise Unusable(f"{quote(name)} is larger than {limits.BYTES}", "have the step read the bulk of it itself")
        if source.undecodable is not None:
            line, _ = source.position(source.undecodable)
            raise Unusable(f"{quote(name)} is not UTF-8 at line {line}", "save it as UTF-8")
        if not source.text.strip():
            raise Unusable(f"{quote(name)} is empty", "write the prompt in it")
        return source

    def recipe(self, holder: Source, include: str, name: str) -> ir.Recipe:
        if not self._including and include in self._embedded:
            return self._embedded[include]
        if name.startswith(BUNDLED):
            source = self._bundled(name.removeprefix(BUNDLED))
        else:
            source = self._read(holder, name, anywhere=bool(_RECIPE_SUFFIX.search(name)))
        chain = [*self._including, holder]
        path = _real(source.path)
        if looped := [index for index, outer in enumerate(chain) if outer.path and _real(outer.path) == path]:
            cycle = " includes ".join(quote(outer.name) for outer in (*chain[looped[0] :], source))
            raise Unusable(f"the includes go round in a cycle: {cycle}", "to run nodes again, use a `repeat`")
        if len(chain) > limits.MAX_INCLUDE_DEPTH:
            raise Unusable(f"includes are nested more than {limits.MAX_INCLUDE_DEPTH} deep", "remove a level")
        if path not in self._recipes:
            self._including.append(holder)
            self._recipes[path], diagnostics = self._analyse(source, self)
            self._including.pop()
            self.diagnostics += diagnostics
        if (recipe := self._recipes[path]) is None:
            raise Unusable(f"{quote(source.name)} is not a valid recipe", "put right the errors that are shown in it")
        return recipe

    def _bundled(self, name: str) -> Source:
        if name not in self.context.bundled:
            help = did_you_mean(name, self.context.bundled, "`wfc recipes` lists them")
            raise Unusable(f"no bundled recipe is called {quote(name)}", help)
        path = self.context.bundled[name]
        return self._open(path, BUNDLED + path.name)

    def _read(self, holder: Source, name: str, anywhere: bool) -> Source:
        """Unless `anywhere`, the file must be near at hand: a recipe must not carry off, say, a key in ~/.ssh."""
        roots = [Path(root) for root in self.context.roots]
        folder = holder.path.parent if holder.path else roots[0] if roots else Path.cwd()
        if "\0" in name:
            raise Unusable(f"{quote(name)} is not a path", "remove the null character")
        path = Path(os.path.normpath(folder / name.replace("\\", "/")))
        if not anywhere and not any(_real(path).is_relative_to(_real(root)) for root in (folder, *roots)):
            help = "keep the file in the workspace or beside the recipe, or add its folder with --add-dir"
            raise Unusable(f"{quote(name)} is outside the workspace", help)
        is_ours = holder.name.startswith(BUNDLED)
        if not is_ours and self.context.refuse_read and (reason := self.context.refuse_read(path)):
            raise Unusable(f"{quote(name)} may not be read: {reason}", "write its text into the recipe")
        if path not in self.context.unsaved and not os.path.isfile(path):
            raise Unusable(f"there is no file {quote(name)}", _suggest(path, name))
        shown = os.path.normpath(os.path.join(os.path.dirname(holder.name), name))
        return self._open(path, holder.name.rpartition("/")[0] + "/" + name if is_ours else shown)

    def _open(self, path: Path, shown: str) -> Source:
        if path not in self._sources:
            self.paths.append(path)
            if path in self.context.unsaved:
                self._sources[path] = Source.of(shown, self.context.unsaved[path])
                self._sources[path].path = path
            else:
                try:
                    self._sources[path] = read_source(path, shown)
                except Refusal as refusal:
                    raise Unusable(str(refusal), "make the file readable") from None
        return self._sources[path]


def expanded_size(value: Any, inputs: Mapping[str, int]) -> int:
    """About how many characters some IR comes to, once each input is replaced by something of the given size."""
    match value:
        case str():
            return len(value)
        case ir.Input(name):
            return inputs.get(name, len(name))
        case ir.Include():
            return expanded_size((value.when, value.children), inputs)
        case Struct():
            return 1 + expanded_size(structs.astuple(value), inputs)
        case dict():
            return expanded_size([*value, *value.values()], inputs)
        case tuple() | list():
            return sum(expanded_size(item, inputs) for item in value)
    return 1


def _real(path: Path | None) -> Path:
    return Path(os.path.realpath(path or ""))


def _suggest(path: Path, name: str) -> Help:
    otherwise = "give a path relative to the folder that this recipe is in"
    try:
        neighbours = os.listdir(path.parent)
    except OSError:
        return otherwise
    return did_you_mean(name, (os.path.join(os.path.dirname(name), other) for other in neighbours), otherwise)
