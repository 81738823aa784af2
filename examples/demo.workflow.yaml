name: demo
description: Wait for a bug report, fix the shop until its tests pass, check it, and write up the result
steps:
  - type: watch
    id: report
    handler: command
    idleTimeoutSec: 60
    config:
      command: python3 tools/next_report.py
      folder: reports
      pollIntervalSec: 10

  - type: repeat
    id: until-green
    maxIterations: 5
    onMaxIterations: abort
    stopCondition:
      completionSignal: success
    steps:
      - type: step
        id: fix
        agent: fixer
        prompt: shop/basket.py
      - type: step
        id: test
        agent: tester
        prompt: Run the tests.

  - type: parallel
    id: checks
    joinPolicy: all
    branches:
      - type: step
        id: doc-examples
        agent: doctester
        prompt: Run the examples in the docstrings.
      - type: step
        id: indentation
        agent: linter
        prompt: Look for ambiguous indentation.

  - type: step
    id: write-up
    agent: scribe
    prompt: |
      The tests pass again. This was the report:
      {{report.output}}
    artifacts:
      resolution: resolution.txt
