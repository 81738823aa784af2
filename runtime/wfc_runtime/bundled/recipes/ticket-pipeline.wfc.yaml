name: ticket-pipeline
description: Code, test, review and commit each ticket in its own copy of the project, then ask before pushing
inputs:
  tickets:
    type: array
    items: string
    description: Up to 50 tickets, each in words or as the name of a file in the project
  test: {type: string, description: The command that runs the project's tests}
steps:
  # Beside uncommitted work the tickets would not stay commits, and the push would leave them behind.
  - type: run
    id: branch
    command: |
      if [ -n "$(git status --porcelain)" ]; then echo "commit or stash your changes, or use --worktree" >&2; exit 1; fi
      git symbolic-ref --short HEAD

  - type: forEach
    id: each
    items: tickets
    as: ticket
    maxItems: 50
    onItemFailure: continue
    isolate: true # A ticket that fails leaves nothing in the project.
    steps:
      - type: step
        id: plan
        agent: wf-planner
        prompt: |
          Plan the smallest change that does this ticket. Your final message is the plan. Fail the step if you cannot
          tell what the ticket asks for.

          {{ticket}}
        result:
          kind: {enum: [code, docs], description: "`docs` only if nothing but documentation has to change"}

      - type: repeat
        id: rounds
        maxIterations: 3
        onMaxIterations: abort
        until: >-
          tests.exitCode == 0 and (plan.result.kind == "docs" or (review.result.verdict ?? "changes") == "approved")
        steps:
          - type: step
            id: code
            agent: wf-coder
            prompt: |
              Do this ticket, and make `{{test}}` pass. Do not commit.

              {{ticket}}

              {{plan.output}}

              This is round {{rounds.iteration}}. After the first, your work so far is in the working tree, and you
              must deal with what the last round found:

              - The exit code of the tests: {{last.tests.exitCode ?? 'not run'}}
              - The reviewer's findings: {{last.review.result.findings ?? 'not reviewed'}}
            result:
              message: {type: string, description: "A commit message for all the work on the ticket, in the project's style"}

          - type: run
            id: tests
            command: eval "$TEST"
            env: {TEST: "{{test}}"}
            sandbox: true
            onFailure: continue

          - type: step
            id: review
            when: tests.exitCode == 0 and plan.result.kind == "code"
            agent: wf-code-reviewer
            prompt: |
              Review the uncommitted changes, which pass the tests and should do this ticket. Either verdict is a
              successful review.

              {{ticket}}
            result:
              verdict: {enum: [approved, changes], description: "`changes` if any blocking finding stands"}
              findings: {type: string, description: "Every finding in full. The author sees only this."}

      - type: run
        id: commit
        command: git add --all && { git diff --cached --quiet || git commit --quiet --file -; }
        stdin: "{{code.result.message}}"
        sandbox: true # Commit hooks run code that the steps wrote.

  - type: sequence
    id: publish
    when: each.completed > 0
    steps:
      - type: approval
        id: ok
        message: "Tickets done: {{each.completed}}. Failed: {{each.failed}}. Push {{branch.output}}?"
      - {type: run, id: push, command: git -c push.default=current push --set-upstream}
