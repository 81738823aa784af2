"""Every rule by its code, and the page that explains it."""

from wfc_compiler import expression_rules, shape_rules
from wfc_compiler.checks import CHECKS
from wfc_compiler.documents import rules as document_rules
from wfc_compiler.rule import did_you_mean, quote

_ALL = (*document_rules.RULES, *shape_rules.RULES, *expression_rules.RULES, *(check.RULE for check in CHECKS))
RULES = {rule.code: rule for rule in _ALL}


def why_not_ignorable(code: str) -> tuple[str, str] | None:
    """What is wrong with silencing `code`, and what to do about it."""
    if code not in RULES:
        return f"no rule has the code {quote(code)}", did_you_mean(code, RULES, "`wfc explain` lists the codes")
    if RULES[code].severity == "error":
        return f"{quote(code)} is an error, which cannot be silenced", "remove it from the list"
    return None
