recipe: feature-pipeline.workflow.yaml
inputs: {task: Add a --quiet flag}
steps:
  design-review: &design-approved
    signal: success
    writes: &design-verdict {.kiro/workflow-output/feature-pipeline/design-verdict.json: {approved: true}}
  aggregate: &code-approved
    signal: success
    writes: &code-verdict {.kiro/workflow-output/feature-pipeline/code-verdict.json: {approved: true}}
cases:
  approved after one revision each:
    steps:
      design-review:
        - &design-rejected {writes: {.kiro/workflow-output/feature-pipeline/design-verdict.json: {approved: false}}}
        - *design-approved
      code-review: No test covers the flag.
      behaviour-review: Errors are silenced too.
      aggregate:
        - &code-rejected {writes: {.kiro/workflow-output/feature-pipeline/code-verdict.json: {approved: false}}}
        - *code-approved
    expect:
      status: completed
      count: {design: 2, plan: 1, implement: 2, validate: 1}
      prompts:
        design:
          - {turn: 1, lacks: design-review.md}
          - {turn: 2, contains: design-review.md}
        implement:
          - {turn: 1, lacks: code-review.md}
          - {turn: 2, contains: code-review.md}
        aggregate: [No test covers the flag., Errors are silenced too.]
  an unapproved design is not planned:
    steps: {design-review: *design-rejected}
    expect: {status: paused, reason: max_iterations, count: {design: 3, plan: 0}}
  unapproved code is not validated:
    steps: {aggregate: *code-rejected}
    expect: {status: paused, reason: max_iterations, count: {implement: 4, validate: 0}}
  an old design verdict approves nothing:
    files: *design-verdict
    steps: {design-review: Looks fine.}
    expect: {status: paused, reason: stale_file, count: {plan: 0}}
  an old code verdict approves nothing:
    files: *code-verdict
    steps: {aggregate: Looks fine.}
    expect: {status: paused, reason: stale_file, count: {validate: 0}}
  silence does not pass the last gate:
    steps: {validate: I ran some tests.}
    expect: {status: paused, reason: need_input}
  validation fails:
    steps:
      validate: {signal: error}
    expect: {status: failed, nodes: {code-loop: completed}}
  each step fails once and is retried:
    steps:
      requirements: &shaky [{signal: error}, {signal: success}]
      design: *shaky
      design-review: [{signal: error}, *design-approved]
      plan: *shaky
      implement: *shaky
      code-review: [{signal: error}, {signal: success}]
      behaviour-review: [{signal: success, duration: 60}, {signal: error, duration: 60}, {signal: success}]
      aggregate: [{signal: error}, *code-approved]
    controls: [{do: retry, times: 8}]
    expect:
      status: completed
      count: {requirements: 2, design: 2, plan: 2, implement: 2, code-review: 2, behaviour-review: 3, validate: 1}
