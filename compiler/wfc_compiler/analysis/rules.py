"""Every rule by its code, and the page that explains it."""

from wfc_compiler.analysis.checks import CHECKS
from wfc_compiler.diagnostics.rule import did_you_mean, quote
from wfc_compiler.schema import shape_rules
from wfc_compiler.syntax import expression_rules
from wfc_compiler.syntax.documents import rules as document_rules

_ALL = (*document_rules.RULES, *shape_rules.RULES, *expression_rules.RULES, *(check.RULE for check in CHECKS))
RULES = {rule.code: rule for rule in _ALL}


def why_not_ignorable(code: str) -> tuple[str, str] | None:
    """What is wrong with silencing `code`, and what to do about it."""
    if code not in RULES:
        return f"no rule has the code {quote(code)}", did_you_mean(code, RULES, "`wfc explain` lists the codes")
    if RULES[code].severity == "error":
        return f"{quote(code)} is an error, which cannot be silenced", "remove it from the list"
    return None
