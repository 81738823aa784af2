recipe: ticket-pipeline.wfc.yaml
inputs: {tickets: [Round the total, Describe refunds], test: npm test}
steps:
  branch: night
  plan: {result: {kind: code}}
  review: &approved {result: {verdict: approved}}
approvals: {ok: approve}
cases:
  code is reviewed until approved, and docs are not:
    steps:
      plan: [{result: {kind: code}}, {result: {kind: docs}}]
      review: [{result: {verdict: changes, findings: It rounds twice.}}, *approved]
    expect:
      status: completed
      order: [branch, plan, code, tests, review, code, tests, review, commit, plan, code, tests, commit, ok, push]
      prompts:
        code:
          - {turn: 2, contains: It rounds twice.}
          - {turn: 3, contains: Describe refunds, lacks: It rounds twice.}
  a ticket whose tests never pass does not stop the next:
    steps:
      tests#1: &fails {exit_code: 1}
    expect:
      status: completed
      nodes: {each#1: failed, each#2: completed}
      count: {code: 4, review: 1, commit: 1}
  with every ticket rejected there is nothing to push:
    steps:
      review: {output: APPROVED, signal: success, result: {verdict: changes}}
    expect: {status: completed, count: {commit: 0, ok: 0, push: 0}}
  any step can fail its own ticket:
    inputs: {tickets: [A, B, C, D, E]}
    steps:
      plan#1: &error {signal: error}
      code#2: *error
      review#3: *error
      commit#4: *fails
    expect:
      status: completed
      nodes: {each#1: failed, each#2: failed, each#3: failed, each#4: failed, each#5: completed}
  the push is refused:
    approvals: {ok: reject}
    expect: {status: failed, count: {commit: 2, push: 0}}
  the push fails:
    steps: {push: *fails}
    expect: {status: failed, nodes: {each: completed}}
  uncommitted work stops it before any agent starts:
    steps: {branch: *fails}
    expect: {status: failed, order: [branch]}
  no tickets:
    inputs: {tickets: []}
    expect: {status: completed, order: [branch]}
  too many tickets:
    inputs:
      tickets: [A,
        A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A,
        A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A]
    expect: {status: failed, order: [branch]}
