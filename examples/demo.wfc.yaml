name: demo
description: Fix each module until its tests pass. One that cannot be fixed leaves nothing behind, and the rest go on
inputs:
  modules: {type: array, items: string, default: [tax, basket, stock]}
steps:
  - type: forEach
    id: each
    items: modules
    as: module
    maxItems: 10
    onItemFailure: continue
    isolate: true
    steps:
      - type: repeat
        id: rounds
        maxIterations: 2
        onMaxIterations: abort
        until: tests.exitCode == 0
        steps:
          - {type: step, id: fix, agent: fixer, prompt: "shop/{{module}}.py"}
          - type: run
            id: tests
            command: python3 -B -m doctest "shop/$MODULE.py"
            env: {MODULE: "{{module}}"}
            onFailure: continue
