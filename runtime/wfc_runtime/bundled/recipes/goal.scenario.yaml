recipe: goal.wfc.yaml
inputs: {goal: The importer handles empty files}
steps:
  work: {result: {check: make test}}
  judge: &met {result: {met: true}}
cases:
  met in the second round:
    steps:
      judge: [{result: {met: false, gaps: A test is missing.}}, *met]
    expect:
      status: completed
      order: [work, check, judge, work, check, judge]
      prompts:
        work: {turn: 2, contains: A test is missing.}
  a goal that no command can test:
    steps:
      work: {result: {check: ""}}
    expect: {status: completed, order: [work, judge]}
  a success signal is no verdict:
    steps:
      judge: {signal: success, output: Goal NOT met., result: {met: false}}
    expect: {status: paused, reason: max_iterations, count: {work: 10}}
  the judge cannot overrule a failed check:
    steps:
      check: {exit_code: 1}
    expect: {status: paused, reason: max_iterations}
  a judge that errs is replaced once:
    steps:
      judge: [{signal: error}, *met]
    expect: {status: completed, count: {work: 1, judge: 2}}
  the worker gives up:
    steps:
      work: {signal: error}
    expect: {status: failed, count: {judge: 0}}
  both judges give up:
    steps:
      judge: {signal: error}
    expect: {status: failed, count: {work: 1}}
