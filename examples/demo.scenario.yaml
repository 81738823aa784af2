recipe: demo.workflow.yaml
watches:
  report: [idle, {outcome: new-activity, payload: Checkout is broken.}]
cases:
  fixed in two rounds:
    steps:
      test: [1 test failed, {signal: success}]
    expect:
      status: completed
      order: [report, fix, test, fix, test, doc-examples, indentation, write-up]
      prompts: {write-up: Checkout is broken.}
  never green:
    steps: {test: 1 test failed}
    expect: {status: aborted, count: {fix: 5, write-up: 0}}
  no report comes:
    watches: {report: idle}
    expect: {status: completed, outcomes: {report: timeout}}
  the reports are closed:
    watches: {report: terminal-state}
    expect: {status: completed, outcomes: {report: terminal}}
  the watch breaks:
    watches:
      report: {fault: fatal}
    expect: {status: failed, order: [report]}
  nothing left to fix:
    steps:
      fix: {signal: error}
    expect: {status: failed, count: {test: 0}}
  the tests cannot start:
    steps:
      test: {fault: fatal}
    expect: {status: failed, count: {fix: 1}}
  a bad docstring cancels the other check:
    steps:
      doc-examples: {signal: error}
      indentation: {duration: 5}
    expect: {status: failed, nodes: {indentation: aborted, write-up: skipped}}
  bad indentation:
    steps:
      indentation: {signal: error, duration: 5}
    expect: {status: failed, nodes: {doc-examples: completed, write-up: skipped}}
  the write-up fails:
    steps:
      write-up: {signal: error}
    expect: {status: failed, nodes: {checks: completed}}
