"""What can be wrong with the fields of a document."""

from wfc_compiler.diagnostics.rule import Rule

MISSING_FIELD = Rule(
    "missing-field",
    "error",
    "Kiro",
    "A required field is missing.",
    "Where the field is there but misspelt, the diagnostic points at the misspelling.",
    example="""\
name: demo
steps:
  - {type: step, id: fix, agent: wf-coder, promt: Fix the build.}
""",
    fix=("promt", "prompt"),
)
WRONG_TYPE = Rule(
    "wrong-type",
    "error",
    "Kiro",
    "A value is of the wrong type.",
    'Nothing is converted: `"3"` is text, `3` is a number and `true` is neither.',
    example="""\
name: demo
steps:
  - {type: step, id: fix, agent: wf-coder, prompt: Fix the build., captureOutput: "false"}
""",
    fix=('"false"', "false"),
)
INVALID_VALUE = Rule(
    "invalid-value",
    "error",
    "Kiro",
    "A value is empty, out of range or not one of the choices.",
    "Choices are case-sensitive, and a number is never clamped into range.",
    example="""\
name: demo
steps:
  - {type: Step, id: fix, agent: wf-coder, prompt: Fix the build.}
""",
    fix=("Step", "step"),
)
FORBIDDEN_KEY = Rule(
    "forbidden-key",
    "error",
    "Kiro",
    "A key is not allowed where it stands.",
    "That covers `input` on a step, `args` in a `command` watch, anything unknown in a `fileCheck` or on a node that "
    "Kiro lacks, and `stopWhen` beside `stopCondition`.",
    example="""\
name: demo
steps:
  - {type: watch, id: ci, handler: command, idleTimeoutSec: 600, config: {command: ./poll, args: [main]}}
""",
    fix=("./poll, args: [main]", "./poll main"),
)
UNKNOWN_KEY = Rule(
    "unknown-key",
    "warning",
    "wfc",
    "A key means nothing, and is ignored.",
    "Kiro drops unknown keys without a word, so a misspelt `stopWhen` runs a loop to its cap. "
    "Keys that start with `_`, `$` or `x-` are yours to use.",
    example="""\
name: demo
steps:
  - type: repeat
    id: loop
    maxIterations: 5
    onMaxIterations: pause
    stopwhen: "{{fix.output}} contains GREEN"
    steps:
      - {type: step, id: fix, agent: wf-coder, prompt: Fix the build. Say GREEN once it passes.}
""",
    fix=("stopwhen", "stopWhen"),
)
WFC_ONLY = Rule(
    "wfc-only",
    "error",
    "wfc",
    "A `.workflow` file uses a node or a key that only `.wfc` recipes have.",
    "Kiro would drop `when`, `until`, `result` or `isolate` without a word, so a conditional push would run every "
    "time. Remove it, or rename the file to `NAME.wfc.yaml`, which Kiro ignores.",
    example="""\
name: demo
steps:
  - {type: step, id: push, agent: wf-coder, prompt: Push the branch., when: "false"}
""",
    fix=(', when: "false"', ""),
)

RULES = (MISSING_FIELD, WRONG_TYPE, INVALID_VALUE, FORBIDDEN_KEY, UNKNOWN_KEY, WFC_ONLY)
