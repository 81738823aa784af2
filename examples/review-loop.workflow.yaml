name: review-loop
description: Plan a change, then write and review it until the reviewer accepts it
inputs:
  task: prompt
steps:
  - type: step
    id: plan
    agent: wf-planner
    prompt: "Work out the smallest change that does this, and reply with the plan: {{task}}"

  - type: repeat
    id: loop
    maxIterations: 4
    onMaxIterations: pause
    stopCondition:
      fileCheck: {path: .kiro/workflow-output/review.json, jsonPath: accepted, value: true}
    steps:
      - type: step
        id: code
        agent: wf-coder
        prompt: |
          Carry out this plan, and run the tests that cover it.
          If .kiro/workflow-output/review.json lists objections to the change, deal with those first.

          {{plan.output}}
      - type: step
        id: review
        agent: wf-code-reviewer
        prompt: |
          Review the changes made for this task: {{task}}
          Write {"accepted": true or false, "objections": [...]} to .kiro/workflow-output/review.json.
        artifacts:
          review: .kiro/workflow-output/review.json
