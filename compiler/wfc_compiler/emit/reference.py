"""The rule reference. Example output comes from running the checks."""

import difflib
import textwrap
from pathlib import Path

from msgspec import structs

from wfc_compiler.analysis.inputs import known_inputs
from wfc_compiler.analysis.pipeline import Analysis, Context, analyse
from wfc_compiler.analysis.rules import NOT_IN_KIRO, RULES
from wfc_compiler.diagnostics.report import render_text
from wfc_compiler.diagnostics.rule import Rule
from wfc_compiler.emit.kiro import for_kiro
from wfc_compiler.schema.records import IGNORE_KEY
from wfc_compiler.syntax.source import Source

_CONTEXT = Context(
    {"wf-coder": "Change the code.", "wf-planner": "Make a plan."},
    roots=("/project",),
    can_write=lambda agent: agent == "wf-coder",
)
_LONG = 16  # Lines of an example, past which its middle is left out.


def analyse_example(rule: Rule, text: str) -> Analysis:
    """`text` is the rule's example, fixed or not."""
    source = Source.of(f"demo.{rule.suffix}.{_language(text)}", text)
    source.path = Path(_CONTEXT.roots[0], source.name)
    files = {source.path.parent / name: content for name, content in rule.files.items()}
    analysis = analyse(source, structs.replace(_CONTEXT, unsaved=files | {source.path: text}))
    if rule is NOT_IN_KIRO and analysis.outline:
        return for_kiro(analysis.outline, known_inputs(analysis.require(), {}))
    return analysis


def explain_rule(rule: Rule) -> str:
    """A rule's page, for a terminal."""
    parts = [f"{rule.code} ({_standing(rule)})", textwrap.fill(f"{rule.summary} {rule.explanation}", 100)]
    if not rule.example:  # It is about settings, and not recipes.
        return "\n\n".join(parts)
    for title, _, text in _exhibits(rule):
        parts += [f"{title}:", textwrap.indent(text, "    ")]
    if rule.severity != "error":
        parts.append(
            f"To silence it, put `{IGNORE_KEY}: [{rule.code}]` on a node or at the top of the recipe,\n"
            f'or `ignore = ["{rule.code}"]` under [checks] in wfc.toml.'
        )
    return "\n\n".join(parts)


def rule_reference() -> str:
    """docs/rules.md."""
    rules = sorted(RULES.values(), key=lambda rule: (("error", "warning", "note").index(rule.severity), rule.code))
    rows = (f"| [`{r.code}`](#{r.code}) | {r.severity} | {r.origin} | {r.summary} |" for r in rules)
    parts = [
        "# Rules",
        "<!-- Written by `wfc explain --markdown`. Change the rules, not this file. -->",
        "An error stops a recipe from compiling. A warning points at a likely fault, and fails `--strict`. A note is\n"
        "advice. `wfc explain CODE` prints one entry, and [Checking recipes in CI](ci.md) says how to silence one.",
        "\n".join(["| Code | Severity | Whose rule | Meaning |", "|---|---|---|---|", *rows]),
    ]
    for rule in rules:
        parts += [f"## {rule.code}", textwrap.fill(f"*{_standing(rule)}.* {rule.summary} {rule.explanation}", 120)]
        parts += [f"```{language}\n{text}\n```" for _, language, text in _exhibits(rule)]
    return "\n\n".join(parts)


def _language(text: str) -> str:
    return "json" if text.startswith("{") else "yaml"


def _standing(rule: Rule) -> str:
    return f"{rule.severity}, {rule.origin}'s rule"


def _exhibits(rule: Rule) -> list[tuple[str, str, str]]:
    """Each one's title, language and text."""
    lines = rule.example.splitlines()
    changes = difflib.unified_diff(lines, rule.example.replace(*rule.fix).splitlines(), n=0, lineterm="")
    shortened = [*lines[:4], "  # …", *lines[-2:]] if len(lines) > _LONG else lines
    return [
        (
            "This recipe" if rule.suffix == "workflow" else "This .wfc recipe",
            _language(rule.example),
            "\n".join(shortened),
        ),
        ("gives", "text", render_text(analyse_example(rule, rule.example).diagnostics)),
        ("and this fixes it", "diff", "\n".join(line for line in [*changes][2:] if not line.startswith("@@"))),
    ]
