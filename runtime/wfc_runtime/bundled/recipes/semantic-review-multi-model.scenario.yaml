recipe: semantic-review-multi-model.wfc.yaml
inputs: {change: The last commit}
steps:
  first-review: {output: The lock is dropped early., signal: success, duration: 300}
  second-review: {output: The error is swallowed., signal: success, duration: 200}
cases:
  both reviews are merged:
    expect:
      status: completed
      prompts:
        first-review: {lacks: The error is swallowed.}
        aggregate: [The lock is dropped early., The error is swallowed.]
  the first reviewer fails:
    steps:
      first-review: {fault: fatal}
    expect: {status: failed, nodes: {second-review: aborted, aggregate: skipped}}
  the second reviewer crashes every time:
    steps:
      second-review: {fault: crash}
    expect: {status: failed, nodes: {first-review: aborted, aggregate: skipped}}
  a retried merge keeps the reviews:
    steps:
      aggregate: [{signal: error}, {signal: success}]
    controls: [{do: retry}]
    expect: {status: completed, order: [first-review, second-review, aggregate, aggregate]}
