recipe: publish-pr.wfc.yaml
steps:
  open: https://github.com/example/shop/pull/7
  respond: &replies {result: {replies: [{body: Renamed., threadId: T1, resolve: true}, {body: Thanks.}]}}
watches:
  activity:
    - {outcome: idle, times: 60}
    - {outcome: new-activity, payload: Please rename this.}
    - {outcome: terminal-state, payload: merged}
cases:
  reviewed, then merged:
    expect:
      status: completed
      order: [base, submit, push, open, activity, fetch, respond, update, post, post, activity, respond]
      prompts:
        respond: {turn: 1, contains: Please rename this.}
  nobody answers for two weeks:
    watches:
      activity: {outcome: idle, duration: 3600}
    expect:
      status: completed
      count: {update: 0, post: 0}
      prompts: {respond: idle-timeout}
  a review that never ends:
    steps:
      respond: {result: {replies: []}}
    watches: {activity: new-activity}
    expect: {status: paused, reason: max_iterations, count: {respond: 100}}
  a failed fetch or reply does not end the watch:
    steps:
      fetch: &fails {exit_code: 1}
      post: [*fails, &works {exit_code: 0}]
    expect: {status: completed, count: {post: 2, respond: 2}}
  nothing is said of commits that were not pushed:
    steps: {update: *fails}
    expect: {status: failed, count: {post: 0}}
  nothing to publish:
    steps:
      submit: {signal: error}
    expect: {status: failed, order: [base, submit]}
  each command fails once and is retried:
    steps:
      base: &shaky [*fails, *works]
      push: *shaky
      open: *shaky
    controls: [{do: retry, times: 3}]
    expect: {status: completed, count: {submit: 1, push: 2, open: 2}}
  the pull request cannot be read:
    watches:
      activity: {fault: fatal}
    expect: {status: failed, count: {respond: 0}}
  the feedback cannot be dealt with:
    steps:
      respond: {signal: error}
    expect: {status: failed, count: {update: 0}}
  a flood of replies is not posted:
    steps:
      respond:
        result:
          replies: [&r {body: Hi},
            *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r,
            *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r]
    expect: {status: failed, count: {post: 0}}
