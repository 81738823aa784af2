name: feature-pipeline
description: Take a feature through requirements, a reviewed design, a plan, reviewed code and a final validation
inputs:
  task: prompt
steps:
  - type: step
    id: requirements
    agent: wf-planner
    artifacts:
      requirements: "{{run.dir}}/requirements.md"
    prompt: |
      Work out the requirements for this task:

      {{task}}

      Read the parts of the project that it touches. Write {{run.dir}}/requirements.md with the task as it was given;
      numbered acceptance criteria, each of which a test could check, including bad input and what must keep working;
      what is out of scope; and your assumptions. Say what is needed, not how to build it.
    result:
      checks:
        type: string
        description: One shell line that runs the project's own tests and lint. Empty if it has neither.

  - type: repeat
    id: design-loop
    maxIterations: 3
    onMaxIterations: pause
    until: design-review.result.verdict == "approved"
    steps:
      - type: step
        id: design
        agent: wf-design
        artifacts:
          design: "{{run.dir}}/design.md"
        prompt: |
          Design the change that {{artifacts.requirements}} asks for, in {{run.dir}}/design.md.

          The review to answer: {{last.design-review.result.findings ?? 'none, as this is the first draft'}}

      - type: step
        id: design-review
        agent: wf-design-reviewer
        prompt: |
          Review the design in {{artifacts.design}} against {{artifacts.requirements}} and the code. Either verdict is a
          successful review.

          The review that its author was answering: {{last.design-review.result.findings ?? 'none'}}
        result: &review
          verdict: {enum: [approved, changes], description: "`changes` if any blocking finding stands"}
          findings: {type: string, description: "Every finding in full, blocking ones first. The author sees only this."}

  - type: step
    id: plan
    agent: wf-planner
    artifacts:
      plan: "{{run.dir}}/plan.md"
    prompt: |
      Turn the design in {{artifacts.design}} into an implementation plan, in {{run.dir}}/plan.md. Every acceptance
      criterion in {{artifacts.requirements}} must map to an item and to a test.

      Take in what the design's review still suggests: {{design-review.result.findings}}

  # The checks, the reviews and the gate each run only if the one before has passed.
  - type: repeat
    id: code-loop
    maxIterations: 4
    onMaxIterations: pause
    until: (validate.result.verdict ?? "changes") == "approved"
    steps:
      - type: step
        id: implement
        agent: wf-coder
        prompt: |
          Implement {{artifacts.plan}}, with its tests. The design is {{artifacts.design}}, and the acceptance criteria
          are in {{artifacts.requirements}}. These checks must pass: {{requirements.result.checks}}

          This is round {{code-loop.iteration}}. After the first, your work so far is in the working tree, and you must
          deal with what the last round found:

          - The exit code of the checks: {{last.checks.exitCode ?? 'not run'}}
          - The reviewers' findings: {{last.aggregate.result.findings ?? 'not reviewed'}}
          - The last gate's findings: {{last.validate.result.findings ?? 'not reached'}}

          Do not commit, since the reviewers read the uncommitted changes.

      - type: run
        id: checks
        when: requirements.result.checks != ""
        command: eval "$CHECKS"
        env: {CHECKS: "{{requirements.result.checks}}"}
        sandbox: true
        onFailure: continue

      - type: sequence
        id: judging
        when: (checks.exitCode ?? 0) == 0
        steps:
          - type: parallel
            id: reviews
            joinPolicy: all
            branches:
              - type: step
                id: code-review
                agent: wf-code-reviewer
                prompt: |
                  Review the uncommitted changes, which should meet {{artifacts.requirements}}. Look for defects and for
                  missing or weak tests. Your final message is the review, and either verdict is a successful one.

              - type: step
                id: behaviour-review
                agent: semantic_reviewer
                prompt: |
                  Review the uncommitted changes against {{artifacts.requirements}} and {{artifacts.design}}. Trace each
                  acceptance criterion through the code, and look for behaviour that changed by accident. Your final
                  message is the review, and either verdict is a successful one.

          - type: step
            id: aggregate
            agent: wf-review-aggregator
            prompt: |
              Merge these two reviews of the work on {{artifacts.requirements}}. Either verdict is a successful step.

              {{code-review.output}}

              {{behaviour-review.output}}
            result: *review

          - type: step
            id: validate
            when: aggregate.result.verdict == "approved"
            agent: wf-code-reviewer
            prompt: |
              You are the last gate for the uncommitted changes. Trust no earlier report. These checks, if any, have
              just passed: {{requirements.result.checks}}

              Go through the acceptance criteria in {{artifacts.requirements}}, and find the code and the test that meet
              each. One that is not met, or that those checks do not test though they could, is a blocking finding.
              Your final message lists each criterion with its evidence. Either verdict is a successful step.
            result: *review
