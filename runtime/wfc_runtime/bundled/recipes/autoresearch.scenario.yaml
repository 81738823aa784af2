recipe: autoresearch.workflow.yaml
inputs: {objective: Start faster, measure: make bench}
steps:
  experiment:
    - &more {signal: success, writes: {.kiro/workflow-output/autoresearch/status.json: {finished: false}}}
    - {signal: success, writes: {.kiro/workflow-output/autoresearch/status.json: {finished: true}}}
cases:
  the target is met:
    expect:
      status: completed
      order: [baseline, experiment, experiment, summary]
      prompts: {experiment: [Start faster, make bench], summary: autoresearch/log.md}
  running out of experiments still gives a summary:
    steps: {experiment: *more}
    expect: {status: completed, count: {experiment: 20, summary: 1}}
  an earlier run's verdict does not end the loop:
    files: {.kiro/workflow-output/autoresearch/status.json: {finished: true}}
    steps:
      experiment: {signal: success}
    expect: {status: paused, reason: stale_file}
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
