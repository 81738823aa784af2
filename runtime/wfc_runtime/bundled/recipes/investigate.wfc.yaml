name: investigate
description: Answer a question about the project with a report, and change nothing
inputs:
  question: prompt
steps:
  - type: step
    id: investigate
    agent: wf-planner
    prompt: |
      Investigate this question about the project in your workspace:

      {{question}}

      Change nothing and write no file: your final message is the report. Give it these parts:

      - Answer: a few sentences that someone could act on without reading further.
      - Evidence: the code that shows it, as `path:line`, with what each place does.
      - Open points: what you could not establish, and how someone could.
      - Next steps, if the answer calls for any, most valuable first.

      If the question rests on something untrue, say that first.
