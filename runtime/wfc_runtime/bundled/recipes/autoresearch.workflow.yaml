name: autoresearch
description: Improve a measured number by one experiment per iteration, keeping only the changes that help
inputs:
  objective: prompt
  measure: string
steps:
  - type: step
    id: baseline
    agent: wf-auto-researcher
    artifacts:
      log: .kiro/workflow-output/autoresearch/log.md
    prompt: |
      The objective: {{objective}}
      The command that measures it: {{measure}}

      Take the baseline only, and make no experiment. Run the command three times. Append a new section to
      .kiro/workflow-output/autoresearch/log.md, keeping any earlier ones, with the objective, the command, which figure
      counts and in which direction, the three results, their spread, and the files that were already modified.

      Fail the step if the command does not run, or gives no figure that fits the objective.

  - type: repeat
    id: experiments
    maxIterations: 20
    onMaxIterations: continue
    stopCondition:
      fileCheck: {path: .kiro/workflow-output/autoresearch/status.json, jsonPath: finished, value: true}
    steps:
      - type: step
        id: experiment
        agent: wf-auto-researcher
        prompt: |
          The objective: {{objective}}
          The command that measures it: {{measure}}

          Run one experiment against the best result so far, and append it to the last section of {{artifacts.log}}. Do
          not commit. An experiment that you had to undo is still a successful step.

          Then, even if it already says the same, write .kiro/workflow-output/autoresearch/status.json:
          {"finished": true} if the objective names a target that is now met, or the last five experiments all failed to
          help, and otherwise {"finished": false}.

  - type: step
    id: summary
    agent: wf-planner
    prompt: |
      Sum up the last section of {{artifacts.log}} in your final message: the baseline and the best result, each change
      that was kept with its gain and its files, what did not help, and what is worth trying next. Use only figures that
      are in the log, and say so if the gain is within the noise.
