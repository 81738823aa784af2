"""Runs of `.wfc` recipes for every door to show."""

import subprocess

# Two tickets land, one gives up, and a person is asked before the push.
TICKETS = """
name: tickets
steps:
  - type: try
    id: night
    steps:
      - type: forEach
        id: each
        items: [SHOP-1, SHOP-2, SHOP-3]
        as: ticket
        maxItems: 5
        onItemFailure: continue
        steps:
          - type: repeat
            id: rounds
            maxIterations: 2
            onMaxIterations: abort
            until: tests.exitCode == 0
            steps:
              - {type: run, id: tests, command: test $T != SHOP-2, env: {T: "{{ticket}}"}, onFailure: continue}
          - {type: run, id: land, command: echo $T >> notes.txt, env: {T: "{{ticket}}"}}
      - {type: step, id: celebrate, when: each.failed == 0, agent: echo, prompt: Hooray}
      - type: step
        id: review
        agent: echo
        prompt: '{"verdict": "fine", "notes": "it reads well"}'
        result: {verdict: {enum: [fine, poor]}, notes: string}
      - {type: approval, id: ok, message: "{{each.completed}} are done. Push?", choices: [main, staging]}
      - type: switch
        id: where
        on: ok.choice
        cases:
          main: [{type: include, id: release, path: ../../release.wfc.yaml}]
          staging: [{type: step, id: stage, agent: echo, prompt: "Staged, since {{ok.comment}}"}]
    finally:
      - {type: run, id: report, command: echo reported}
"""

RIVALS = """
name: rivals
steps:
  - type: parallel
    id: both
    joinPolicy: all
    isolate: true
    branches:
      - {type: run, id: left, command: echo left > notes.txt}
      - {type: run, id: right, command: echo right > notes.txt}
"""

THREE_STEPS = """
name: three
steps:
  - {type: run, id: one, command: echo one >> notes.txt}
  - {type: run, id: two, command: echo two >> notes.txt}
  - {type: run, id: three, command: echo three >> notes.txt}
"""


def run_recipe(stage, text, *flags):
    """In a new repository. The id of the run, once it has paused or ended."""
    stage.make_repository()
    stage.scratch.write("release.wfc.yaml", "name: release\nsteps: [{type: run, id: push, command: 'true'}]")
    for words in (["add", "."], ["-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "Start"]):
        subprocess.run(["git", *words], cwd=stage.root, check=True)
    return stage.scratch.json("run", write_recipe(stage, text), *flags)["id"]


def write_recipe(stage, text):
    return stage.scratch.write(".kiro/workflows/job.wfc.yaml", text)


def notes(stage):
    return (stage.root / "notes.txt").read_text().split()
