recipe: demo.wfc.yaml
cases:
  the second module cannot be fixed:
    steps:
      tests#2: {exit_code: 1}
    expect:
      status: completed
      nodes: {each#1: completed, each#2: failed, each#3: completed}
      count: {fix: 4}
      prompts:
        fix: {turn: 4, contains: shop/stock.py}
  the fixer gives up:
    inputs: {modules: [tax]}
    steps:
      fix: {signal: error}
    expect: {status: completed, order: [fix]}
  no modules:
    inputs: {modules: []}
    expect: {status: completed, count: {fix: 0}}
  too many modules:
    inputs: {modules: [a, b, c, d, e, f, g, h, i, j, k]}
    expect: {status: failed, count: {fix: 0}}
