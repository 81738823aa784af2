name: goal
description: Work toward a goal, round after round, until an independent judge finds that it is met
inputs:
  goal: prompt
steps:
  - type: repeat
    id: until-met
    maxIterations: 10
    onMaxIterations: pause
    until: judge.result.met and (check.exitCode ?? 0) == 0
    steps:
      - type: step
        id: work
        agent: wf-coder
        prompt: |
          Work toward this goal:

          {{goal}}

          What the judge of the last round found missing: {{last.judge.result.gaps ?? 'nothing, as this is the first'}}

          Get as far as you can, and check your work. Do not commit. Partial progress is fine, since another round
          follows: fail only if the goal cannot be reached.
        result:
          check:
            type: string
            description: >-
              One shell line that tests the goal and exits 0 only if it holds, such as the project's test command.
              Empty if no command can test it.

      # The judge cannot write to the project, and most test runners need to.
      - type: run
        id: check
        when: work.result.check != ""
        command: eval "$CHECK"
        env: {CHECK: "{{work.result.check}}"}
        sandbox: true
        onFailure: continue

      - type: step
        id: judge
        agent: wf-code-reviewer
        retries: 1
        prompt: |
          Decide whether this goal is now fully met:

          {{goal}}

          The worker's own account follows. Verify it in the project.

          {{work.output}}

          It chose this command as a check: {{work.result.check}}
          The exit code was {{check.exitCode ?? 'none, as there was no command'}}. The goal is not met if the check
          failed, or if it needs a check and this one proves too little.

          The last round's gaps: {{last.judge.result.gaps ?? 'none, as this is the first'}}

          "Not met" is a verdict like any other, and not an error.
        result:
          met: {type: boolean, description: Whether all of the goal is met}
          gaps:
            type: string
            description: What is still missing, and every approach that has failed so far. The worker sees only this.
