recipe: ralph.wfc.yaml
inputs: {checklist: TODO.md}
cases:
  three items:
    steps:
      next-item: [{result: {remaining: 2}}, {result: {remaining: 1}}, {result: {remaining: 0}}]
    expect:
      status: completed
      count: {next-item: 3}
      prompts: {next-item: TODO.md}
  a list that never ends:
    steps:
      next-item: {output: All done., signal: success, result: {remaining: 1}}
    expect: {status: paused, reason: max_iterations, count: {next-item: 50}}
  no checklist:
    steps:
      next-item: {signal: error}
    expect: {status: failed, count: {next-item: 1}}
