recipe: review-loop.workflow.yaml
inputs: {task: Add a --quiet flag}
steps:
  plan: {output: Change main.py only., signal: success}
cases:
  accepted the second time:
    steps:
      review:
        - &objects {writes: {.kiro/workflow-output/review.json: {accepted: false, objections: [No test.]}}}
        - &accepts {writes: {.kiro/workflow-output/review.json: {accepted: true, objections: []}}}
    expect:
      status: completed
      order: [plan, code, review, code, review]
      prompts: {code: Change main.py only.}
  one more round at the cap:
    steps:
      review: [{<<: *objects, times: 4}, *accepts]
    controls: [{do: resume, extend: 1}]
    expect: {status: completed, outcomes: {loop: cap}, count: {code: 5}}
  yesterday's review accepts nothing:
    files: {.kiro/workflow-output/review.json: {accepted: true}}
    expect: {status: paused, reason: stale_file}
  no plan:
    steps:
      plan: {signal: error}
    expect: {status: failed, order: [plan]}
  the coder gives up:
    steps:
      code: {signal: error}
    expect: {status: failed, order: [plan, code]}
  the reviewer keeps crashing:
    steps:
      review: {fault: crash}
    expect: {status: failed, errors: {review: crashed}}
