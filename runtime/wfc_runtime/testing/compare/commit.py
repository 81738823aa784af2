"""Recipes as they were in a git commit, with the prompt files and includes of that commit. Nothing is checked out."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler.analysis.pipeline import Analysis, analyse
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.errors import Refusal
from wfc_compiler.syntax.source import Source, source_from
from wfc_runtime.workspace.git import Git, GitError, split_paths
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import SUFFIXES, is_recipe, stem_of


class Commit(Mapping[Path, str]):
    """The text of its files, by where they would be if it were checked out."""

    def __init__(self, project: Project, ref: str) -> None:
        self._project, self._ref = project, ref
        try:
            self._top = Path(Git(project.workspace).text("rev-parse", "--show-toplevel"))
        except GitError as error:
            raise Refusal(f"--base needs a git repository, and {error}", code="usage") from None
        self._git = Git(self._top)
        asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        self._id = self._git.text(*asked, accept=(0, 1))
        if not self._id:
            help = "in CI, fetch it first, as `fetch-depth: 0` does"
            raise Refusal(f"the repository has no commit {quote(ref)}; {help}", code="not_found")
        names = split_paths(self._git.run("ls-tree", "-r", "-z", "--name-only", self._id))
        self._files = {self._top / name for name in names}

    def __iter__(self) -> Iterator[Path]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __contains__(self, path: object) -> bool:
        return isinstance(path, Path) and _in_real_folder(path) in self._files

    def __getitem__(self, path: Path) -> str:
        return self._source(path).text

    def holds(self, path: Path) -> bool:
        """Whether the path is in the repository at all."""
        return _in_real_folder(path).is_relative_to(self._top)

    def recipes_in(self, folder: Path) -> dict[str, Path]:
        """By stem, the file that wins."""
        real = folder.resolve()
        paths = sorted(path for path in self._files if path.parent == real and is_recipe(path.name))
        return {stem_of(path): path for suffix in reversed(SUFFIXES) for path in paths if path.name.endswith(suffix)}

    def analyse(self, path: Path) -> Analysis:
        """Its agents may be gone by now, so they are not looked for."""
        return analyse(self._source(path), replace(self._project.context, unsaved=self, agents=None))

    def _source(self, path: Path) -> Source:
        if path not in self:
            raise KeyError(path)
        name = _in_real_folder(path).relative_to(self._top).as_posix()
        request = os.fsencode(f"{self._id}:{name}\n")
        header, _, content = self._git.run("cat-file", "--batch", "--follow-symlinks", stdin=request).partition(b"\n")
        if header.split()[1:2] != [b"blob"]:
            raise Refusal(f"{quote(name)} is not a file of {quote(self._ref)}", code="file_error")
        return source_from(io.BytesIO(content[:-1]), path, f"{self._ref}:{name}")


def _in_real_folder(path: Path) -> Path:
    return path.parent.resolve() / path.name
