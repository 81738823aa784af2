name: feature-pipeline
description: Take a feature through requirements, a reviewed design, a plan, reviewed code and a final validation
inputs:
  task: prompt
# The artifact `feedback` names what an author should read next. The step before each loop registers it first and the
# loop's reviewer takes it over, so an author never reads a review that an earlier run left behind.
steps:
  - type: step
    id: requirements
    agent: wf-planner
    artifacts:
      requirements: .kiro/workflow-output/feature-pipeline/requirements.md
      feedback: .kiro/workflow-output/feature-pipeline/requirements.md
    prompt: |
      Work out the requirements for this task:

      {{task}}

      Read the parts of the project that it touches. Write .kiro/workflow-output/feature-pipeline/requirements.md
      afresh, with the task as it was given; numbered acceptance criteria, each of which a test could check, including
      bad input and what must keep working; what is out of scope; your assumptions; and the project's own commands for
      tests and lint. Say what is needed, not how to build it.

  - type: repeat
    id: design-loop
    maxIterations: 3
    onMaxIterations: pause
    stopCondition:
      fileCheck: {path: .kiro/workflow-output/feature-pipeline/design-verdict.json, jsonPath: approved, value: true}
    steps:
      - type: step
        id: design
        agent: wf-design
        artifacts:
          design: .kiro/workflow-output/feature-pipeline/design.md
        prompt: |
          Design the change that {{artifacts.requirements}} asks for, in
          .kiro/workflow-output/feature-pipeline/design.md.

          Your latest feedback is {{artifacts.feedback}}. If that is a review, revise the design to answer it. If it is
          the requirements themselves, this is the first draft: replace any design that is already there.

      - type: step
        id: design-review
        agent: wf-design-reviewer
        artifacts:
          feedback: .kiro/workflow-output/feature-pipeline/design-review.md
        prompt: |
          Review the design in {{artifacts.design}} against {{artifacts.requirements}} and the code. Its author was
          answering {{artifacts.feedback}}.

          Write your findings to .kiro/workflow-output/feature-pipeline/design-review.md. Then, even if it already says
          the same, write .kiro/workflow-output/feature-pipeline/design-verdict.json: {"approved": true} if nothing
          blocking is left, and otherwise {"approved": false}. Either verdict is a successful review.

  - type: step
    id: plan
    agent: wf-planner
    artifacts:
      plan: .kiro/workflow-output/feature-pipeline/plan.md
      feedback: .kiro/workflow-output/feature-pipeline/plan.md
    prompt: |
      Turn the design in {{artifacts.design}} into an implementation plan, taking in what its review,
      {{artifacts.feedback}}, still asks for. Write it afresh to .kiro/workflow-output/feature-pipeline/plan.md. Every
      acceptance criterion in {{artifacts.requirements}} must map to an item and to a test.

  - type: repeat
    id: code-loop
    maxIterations: 4
    onMaxIterations: pause
    stopCondition:
      fileCheck: {path: .kiro/workflow-output/feature-pipeline/code-verdict.json, jsonPath: approved, value: true}
    steps:
      - type: step
        id: implement
        agent: wf-coder
        prompt: |
          Implement {{artifacts.plan}}, with its tests. The design is {{artifacts.design}}, and the acceptance criteria
          are in {{artifacts.requirements}}.

          Your latest feedback is {{artifacts.feedback}}. If that is a review, the first version is already in the
          working tree: deal with each blocking finding. Run the tests. Do not commit, since the reviewers read the
          uncommitted changes.

      - type: parallel
        id: reviews
        joinPolicy: all
        branches:
          - type: step
            id: code-review
            agent: wf-code-reviewer
            prompt: |
              Review the uncommitted changes, which should meet {{artifacts.requirements}}. Look for defects and for
              missing or weak tests. Judge for yourself: read no other review or verdict. Your final message is the
              review, and either verdict is a successful one.

          - type: step
            id: behaviour-review
            agent: semantic_reviewer
            prompt: |
              Review the uncommitted changes against {{artifacts.requirements}} and {{artifacts.design}}. Trace each
              acceptance criterion through the code, and look for behaviour that changed by accident. Judge for
              yourself: read no other review or verdict. Your final message is the review, and either verdict is a
              successful one.

      - type: step
        id: aggregate
        agent: wf-review-aggregator
        artifacts:
          feedback: .kiro/workflow-output/feature-pipeline/code-review.md
        prompt: |
          Merge these two reviews of the work on {{artifacts.requirements}}.

          {{code-review.output}}

          {{behaviour-review.output}}

          Write the result to .kiro/workflow-output/feature-pipeline/code-review.md. Then, even if it already says the
          same, write .kiro/workflow-output/feature-pipeline/code-verdict.json: {"approved": true} if no blocking
          finding stands, and otherwise {"approved": false}. Either verdict is a successful step.

  - type: step
    id: validate
    agent: wf-code-reviewer
    # Silence must not pass the gate.
    completion: {completionSignal: success}
    prompt: |
      You are the last gate for the uncommitted changes. Trust no earlier report. Run the test and lint commands that
      {{artifacts.requirements}} names, then go through its acceptance criteria and find the evidence for each.

      Signal `success` only if the commands pass and every criterion is met; otherwise signal `error`, naming what is
      not. Your final message lists each command and criterion with its result.
