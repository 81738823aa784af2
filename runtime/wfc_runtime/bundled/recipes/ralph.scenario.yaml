recipe: ralph.workflow.yaml
inputs: {checklist: TODO.md}
cases:
  three items:
    steps:
      next-item:
        - &more {signal: success, writes: {.kiro/workflow-output/ralph/status.json: {done: false}}}
        - *more
        - &done {signal: success, writes: {.kiro/workflow-output/ralph/status.json: {done: true}}}
    expect:
      status: completed
      count: {next-item: 3}
      prompts: {next-item: TODO.md}
  a list that never ends:
    steps: {next-item: *more}
    expect: {status: paused, reason: max_iterations, count: {next-item: 50}}
  an earlier run's verdict does not end the loop:
    files: {.kiro/workflow-output/ralph/status.json: {done: true}}
    steps:
      next-item: [{signal: success}, *done]
    controls: [{do: resume}]
    expect:
      status: completed
      outcomes: {until-ticked: stale}
      count: {next-item: 2}
  no checklist:
    steps:
      next-item: {signal: error}
    expect: {status: failed, count: {next-item: 1}}
