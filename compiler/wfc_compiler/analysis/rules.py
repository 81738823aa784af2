"""Every rule by its code."""

from wfc_compiler.analysis.checks import CHECKS
from wfc_compiler.analysis.declared_types import BAD_TYPE
from wfc_compiler.analysis.files import BAD_INCLUDE, BAD_PROMPT_FILE
from wfc_compiler.schema import shape_rules
from wfc_compiler.syntax import document_rules, expression_rules

_ALL = (
    *document_rules.RULES,
    *shape_rules.RULES,
    *expression_rules.RULES,
    BAD_TYPE,
    BAD_PROMPT_FILE,
    BAD_INCLUDE,
    *(check.RULE for check in CHECKS),
)
RULES = {rule.code: rule for rule in _ALL}
