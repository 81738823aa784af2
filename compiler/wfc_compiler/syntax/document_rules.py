"""What can be wrong with a JSON or YAML file, whatever it describes."""

from wfc_compiler.diagnostics.rule import Rule

JSON_SYNTAX = Rule(
    "json-syntax",
    "error",
    "Kiro",
    "The file is not JSON.",
    "JSON has no comments, no trailing commas and no quotes but the straight double ones. YAML has all three.",
    example="""\
{
  "name": "demo",
  "steps": [
    {"type": "step", "id": "fix", "agent": "wf-coder", "prompt": "Fix the build."},
  ]
}
""",
    fix=('build."},', 'build."}'),
)
YAML_SYNTAX = Rule(
    "yaml-syntax",
    "error",
    "Kiro",
    "The file is not one YAML document.",
    "YAML is read with the 1.2 core schema. Text that holds `: ` or starts with punctuation needs quotes.",
    example="""\
name: demo
steps:
  - type: step
    id: fix
    agent: wf-coder
    prompt: Goal: a green build
""",
    fix=("Goal: a green build", '"Goal: a green build"'),
)
UNQUOTED_TEMPLATE = Rule(
    "unquoted-template",
    "error",
    "Kiro",
    "A YAML value starts with `{{` and has no quotes.",
    "To YAML an opening brace starts a mapping, so the value is not text at all.",
    example="""\
name: demo
inputs: {task: prompt}
steps:
  - type: step
    id: fix
    agent: wf-coder
    prompt: {{task}}
""",
    fix=("{{task}}", '"{{task}}"'),
)
DUPLICATE_KEY = Rule(
    "duplicate-key",
    "error",
    "wfc",
    "A mapping sets the same key twice.",
    "One of the two values would be lost. Keys that a YAML merge (`<<`) brings in may be set again.",
    example="""\
name: demo
steps:
  - type: step
    id: fix
    agent: wf-coder
    prompt: Fix the build.
    prompt: Then run the tests.
""",
    fix=("\n    prompt: Then", " Then"),
)
BAD_VALUE = Rule(
    "unstorable-value",
    "error",
    "wfc",
    "The file holds bytes, text or a number that JSON cannot carry.",
    "Files are UTF-8, or UTF-16 as PowerShell writes it. Half of a surrogate pair, infinity and NaN cannot be stored.",
    example="""\
name: demo
steps:
  - {type: watch, id: ci, handler: command, config: {command: ./poll}, idleTimeoutSec: .inf}
""",
    fix=(".inf", "86400"),
)
TOO_LARGE = Rule(
    "too-large",
    "error",
    "wfc",
    "The file is past a limit on its size.",
    "A file may hold 5 MB, 2,000 nodes, 100 levels of nesting and a million values, keys included. "
    "What a YAML alias stands for counts each time it is used.",
    example="""\
name: demo
steps: &all
  - {type: sequence, id: again, steps: *all}
""",
    fix=("*all", "[{type: step, id: fix, agent: wf-coder, prompt: Fix it.}]"),
)
SMART_QUOTES = Rule(
    "smart-quotes",
    "warning",
    "wfc",
    "A YAML value is wrapped in curly quotes.",
    "Word processors and chat tools curl quotes. YAML takes them for part of the text, so comparisons fail.",
    example="""\
name: “demo”
steps:
  - {type: step, id: fix, agent: wf-coder, prompt: Fix the build.}
""",
    fix=("“demo”", '"demo"'),
)
CUT_BY_COMMENT = Rule(
    "cut-by-comment",
    "warning",
    "wfc",
    "Unquoted YAML text ends early at something like `#12`.",
    "A `#` after a space starts a comment, so the agent never sees the rest of the line.",
    example="""\
name: demo
steps:
  - type: step
    id: fix
    agent: wf-coder
    prompt: Fix bug #12 and add a test.
""",
    fix=("Fix bug #12 and add a test.", '"Fix bug #12 and add a test."'),
)

RULES = (JSON_SYNTAX, YAML_SYNTAX, UNQUOTED_TEMPLATE, DUPLICATE_KEY, BAD_VALUE, TOO_LARGE, SMART_QUOTES, CUT_BY_COMMENT)
