name: goal
description: Work toward a goal, round after round, until an independent judge signals that it is met
inputs:
  goal: prompt
steps:
  - type: repeat
    id: until-met
    maxIterations: 10
    onMaxIterations: pause
    stopCondition: {completionSignal: success}
    steps:
      - type: step
        id: work
        agent: wf-coder
        prompt: |
          Work toward this goal:

          {{goal}}

          Earlier rounds may have done part of it. If .kiro/workflow-output/goal/gaps.md exists and is about this same
          goal, it says what a judge found missing and what has been tried. Get as far as you can, and check your work.
          Do not commit. Partial progress is fine, since another round follows: fail only if the goal cannot be reached.

      - type: step
        id: judge
        agent: wf-code-reviewer
        artifacts:
          gaps: .kiro/workflow-output/goal/gaps.md
        prompt: |
          Decide whether this goal is now fully met:

          {{goal}}

          The worker's own account follows. Verify it in the project, and run the tests if the goal depends on them.

          {{work.output}}

          Write .kiro/workflow-output/goal/gaps.md: the goal, what is still missing, and the approaches that have failed
          so far, keeping those that the file already lists for this goal.

          Your signal is the verdict, and `success` ends the whole run. Send it only if the goal is met. If it is not,
          end your turn with no signal at all, and another round starts.
