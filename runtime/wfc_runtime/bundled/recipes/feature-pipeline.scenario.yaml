recipe: feature-pipeline.wfc.yaml
inputs: {task: Add a --quiet flag}
steps:
  requirements: &tested {result: {checks: make test}}
  design-review: &approved {result: {verdict: approved}}
  aggregate: *approved
  validate: *approved
cases:
  each judge sends the work back once:
    steps:
      design-review: [{result: {verdict: changes, findings: It forgets --verbose.}}, *approved]
      checks: [{exit_code: 2}, {exit_code: 0}]
      code-review: No test covers the flag.
      behaviour-review: Errors are silenced too.
      aggregate: [{result: {verdict: changes, findings: Add a test.}}, *approved]
      validate: [{result: {verdict: changes, findings: Criterion 3 is not met.}}, *approved]
    expect:
      status: completed
      count: {design: 2, plan: 1, implement: 4, aggregate: 3, validate: 2}
      prompts:
        design: {turn: 2, contains: It forgets --verbose.}
        implement:
          - {turn: 2, contains: "of the checks: 2"}
          - {turn: 3, contains: Add a test.}
          - {turn: 4, contains: Criterion 3 is not met., lacks: Add a test.}
        aggregate: [No test covers the flag., Errors are silenced too.]
  a project with no tests:
    steps:
      requirements: {result: {checks: ""}}
    expect: {status: completed, count: {checks: 0, validate: 1}}
  an unapproved design is not planned:
    steps:
      design-review: &rejected {output: APPROVED, signal: success, result: {verdict: changes}}
    expect: {status: paused, reason: max_iterations, count: {design: 3, plan: 0}}
  failing code is not reviewed:
    steps:
      checks: {exit_code: 1}
    expect: {status: paused, reason: max_iterations, count: {implement: 4, code-review: 0}}
  unapproved code is not validated:
    steps: {aggregate: *rejected}
    expect: {status: paused, reason: max_iterations, count: {implement: 4, validate: 0}}
  the last gate holds:
    steps: {validate: *rejected}
    expect: {status: paused, reason: max_iterations, count: {validate: 4}}
  each step fails once and is retried:
    steps:
      requirements: [{signal: error}, *tested]
      design: &shaky [{signal: error}, {signal: success}]
      design-review: &shaky-judge [{signal: error}, *approved]
      plan: *shaky
      implement: *shaky
      code-review: *shaky
      behaviour-review: [{signal: success, duration: 60}, {signal: error, duration: 60}, {signal: success}]
      aggregate: *shaky-judge
      validate: *shaky-judge
    controls: [{do: retry, times: 9}]
    expect:
      status: completed
      count: {requirements: 2, design: 2, plan: 2, implement: 2, code-review: 2, behaviour-review: 3, validate: 2}
