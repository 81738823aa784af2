recipe: autoresearch.wfc.yaml
inputs: {objective: Start faster, measure: make bench}
steps:
  experiment:
    - &more {result: {targetMet: false, missesInARow: 0}}
    - {result: {targetMet: true}}
cases:
  the target is met:
    expect:
      status: completed
      order: [baseline, experiment, experiment, summary]
      prompts: {experiment: [Start faster, make bench], summary: /log.md}
  five misses in a row end it:
    steps:
      experiment: [{result: {targetMet: false, missesInARow: 4}}, {result: {targetMet: false, missesInARow: 5}}]
    expect:
      status: completed
      count: {experiment: 2}
      prompts:
        experiment: {turn: 2, contains: "before yours: 4"}
  running out of experiments still gives a summary:
    steps: {experiment: *more}
    expect: {status: completed, count: {experiment: 20, summary: 1}}
  no baseline:
    steps:
      baseline: {signal: error}
    expect: {status: failed, order: [baseline]}
  an experiment breaks down:
    steps:
      experiment: {signal: error}
    expect: {status: failed, nodes: {summary: skipped}}
  the summary fails:
    steps:
      summary: {signal: error}
    expect: {status: failed, nodes: {experiments: completed}}
