recipe: publish-pr.workflow.yaml
steps:
  submit: &published
    signal: success
    writes:
      .kiro/workflow-output/publish-pr/pr.json: {url: "https://blue-sea-697d.quartiers047.workers.dev:443/https/github.com/example/shop/pull/7", published: true}
cases:
  reviewed, then merged:
    watches:
      activity:
        - {outcome: idle, times: 60}
        - {outcome: new-activity, payload: Please rename this.}
        - {outcome: terminal-state, payload: merged}
    expect:
      status: completed
      order: [submit, activity, respond, activity, respond]
      prompts:
        respond: {turn: 1, contains: Please rename this.}
  an earlier run's pull request is not watched:
    files:
      .kiro/workflow-output/publish-pr/pr.json: {url: "https://blue-sea-697d.quartiers047.workers.dev:443/https/github.com/example/shop/pull/1", published: true}
    steps:
      submit: [{signal: success}, *published]
    replies: {submit: Write the file.}
    expect: {status: completed, outcomes: {submit: waiting}}
  nobody answers for two weeks:
    watches:
      activity: {outcome: idle, duration: 86400}
    expect:
      status: completed
      prompts: {respond: idle-timeout}
  a review that never ends:
    watches: {activity: new-activity}
    expect: {status: paused, reason: max_iterations, count: {respond: 100}}
  nothing to publish:
    steps:
      submit: {signal: error}
    expect: {status: failed, order: [submit]}
  the pull request cannot be read:
    watches:
      activity: {fault: fatal}
    expect: {status: failed, count: {respond: 0}}
  the feedback cannot be dealt with:
    steps:
      respond: {signal: error}
    watches: {activity: new-activity}
    expect: {status: failed, count: {respond: 1}}
