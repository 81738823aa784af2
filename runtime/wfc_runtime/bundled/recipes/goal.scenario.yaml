recipe: goal.workflow.yaml
inputs: {goal: The importer handles empty files}
cases:
  met in the second round:
    steps:
      work: [{output: First try., signal: success}, {output: Second try., signal: success}]
      judge: [A test is missing., {signal: success}]
    expect:
      status: completed
      order: [work, judge, work, judge]
      prompts:
        judge: {turn: 2, contains: Second try., lacks: First try.}
  the worker's own success is not enough:
    steps:
      work: {signal: success}
      judge: Not yet.
    expect: {status: paused, reason: max_iterations, count: {work: 10}}
  the worker gives up:
    steps:
      work: {signal: error}
    expect: {status: failed, count: {judge: 0}}
  the judge gives up:
    steps:
      judge: {signal: error}
    expect: {status: failed, order: [work, judge]}
