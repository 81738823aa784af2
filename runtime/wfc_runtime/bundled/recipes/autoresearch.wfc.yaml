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
      log: "{{run.dir}}/log.md"
    prompt: |
      The objective: {{objective}}
      The command that measures it: {{measure}}

      Take the baseline only, and make no experiment. Run the command three times. Start the log {{run.dir}}/log.md
      with the objective, the command, which figure counts and in which direction, the three results, their spread, and
      the files that were already modified.

      Fail the step if the command does not run, or gives no figure that fits the objective.

  - type: repeat
    id: experiments
    maxIterations: 20
    onMaxIterations: continue
    until: experiment.result.targetMet or experiment.result.missesInARow >= 5
    steps:
      - type: step
        id: experiment
        agent: wf-auto-researcher
        prompt: |
          The objective: {{objective}}
          The command that measures it: {{measure}}

          Run one experiment against the best result so far, and append it to {{artifacts.log}}. Do not commit. An
          experiment that you had to undo is still a successful step.

          Experiments in a row that have not helped, before yours: {{last.experiment.result.missesInARow ?? 0}}
        result:
          targetMet: {type: boolean, description: "True only if the objective names a target, and it is now met"}
          missesInARow: {type: integer, description: "0 if you kept your change, and otherwise one more than before"}

  - type: step
    id: summary
    agent: wf-planner
    prompt: |
      Sum up {{artifacts.log}} in your final message: the baseline and the best result, each change that was kept with
      its gain and its files, what did not help, and what is worth trying next. Use only figures that are in the log,
      and say so if the gain is within the noise.
