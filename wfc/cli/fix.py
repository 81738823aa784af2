"""`wfc validate --fix`."""

import os
import shutil
from collections import defaultdict
from pathlib import Path

from msgspec import structs

from wfc.cli.output import print_note
from wfc_compiler.analysis.pipeline import analyse
from wfc_compiler.diagnostics.fixes import Fix, apply_fixes
from wfc_compiler.errors import Refusal
from wfc_compiler.syntax.source import read_source
from wfc_runtime.workspace.discovery import Found, shown
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES

MAX_PASSES = 20  # A parser stops at its first mistake, and one fix can uncover the next.


def fix_recipe(project: Project, found: Found) -> Found:
    """Fixes the recipe, its prompt files and what it includes, and checks it again."""
    for _ in range(MAX_PASSES):
        # Not the analysis that came with it: fixing another recipe may have changed a file that the two share.
        analysis = analyse(read_source(found.path, shown(found.path)), project.context)
        own = {path.resolve() for path in (found.path, *analysis.files) if not path.is_relative_to(BUNDLED_RECIPES)}
        fixes: dict[Path, list[Fix]] = defaultdict(list)
        for each in analysis.diagnostics:
            if each.fix and each.fix.certain and (path := Path(each.file).resolve()) in own:
                fixes[path].append(each.fix)
                print_note(f"{each.file}:{each.line}:{each.column}: {each.fix.title}")
        if not fixes:
            break
        for path, its_fixes in fixes.items():
            _rewrite(path, its_fixes)
    return structs.replace(found, analysis=analysis)


def _rewrite(path: Path, fixes: list[Fix]) -> None:
    """Whole or not at all, so that a full disk loses nothing."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(apply_fixes(path.read_bytes(), fixes))
        shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise Refusal(f"cannot fix {shown(path)}: {error.strerror}; it is unchanged", code="file_error") from None
