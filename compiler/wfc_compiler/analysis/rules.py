"""Every rule by its code."""

from wfc_compiler.analysis.checks import CHECKS
from wfc_compiler.analysis.declared_types import BAD_TYPE
from wfc_compiler.analysis.files import BAD_INCLUDE, BAD_PROMPT_FILE
from wfc_compiler.diagnostics.rule import Rule
from wfc_compiler.schema import shape_rules
from wfc_compiler.syntax import document_rules, expression_rules

NOT_IN_KIRO = Rule(
    "not-in-kiro",
    "error",
    "wfc",
    "`wfc compile --target kiro` meets something that Kiro cannot say.",
    "Includes and prompt files are written out, and so are a `forEach`, a `switch` and a `when` whose values are known "
    "from `--input` or from defaults. Kiro has nothing for the rest.",
    example="""\
name: demo
inputs: {deep: {type: boolean}}
steps:
  - {type: step, id: audit, agent: wf-coder, prompt: Audit the code., when: deep}
""",
    fix=("boolean", "boolean, default: true"),
    suffix="wfc",
)

_ALL = (
    *document_rules.RULES,
    *shape_rules.RULES,
    *expression_rules.RULES,
    BAD_TYPE,
    BAD_PROMPT_FILE,
    BAD_INCLUDE,
    NOT_IN_KIRO,
    *(check.RULE for check in CHECKS),
)
RULES = {rule.code: rule for rule in _ALL}
