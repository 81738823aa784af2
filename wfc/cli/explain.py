"""`wfc explain`."""

from typing import Annotated

import typer

from wfc.cli.options import Json
from wfc.cli.output import print_json, print_result
from wfc_compiler.diagnostics.rule import did_you_mean, quote
from wfc_compiler.emit.reference import explain_rule, rule_reference
from wfc_compiler.errors import Refusal
from wfc_runtime.service.settings_check import ALL_RULES


def explain(
    code: Annotated[str | None, typer.Argument(metavar="CODE", help="A diagnostic's code. Default: list them.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the whole rule reference.")] = False,
    as_json: Json = False,
) -> None:
    """Describe a diagnostic, with an example and its fix.

    \b
    Example:
      wfc explain loop-cannot-stop
    """
    if code is not None and code not in ALL_RULES:
        raise Refusal(
            f"no rule has the code {quote(code)}; {did_you_mean(code, ALL_RULES, '`wfc explain` lists them')}",
            code="not_found",
        )
    if as_json:
        print_json(ALL_RULES[code] if code else {"rules": [*ALL_RULES.values()]})
    elif code:
        print_result(explain_rule(ALL_RULES[code]))
    elif markdown:
        print_result(rule_reference())
    else:
        width = max(map(len, ALL_RULES))
        print_result("\n".join(f"{r.code:{width}}  {r.severity:7}  {r.summary}" for _, r in sorted(ALL_RULES.items())))
