name: semantic-review-multi-model
description: Have two reviewers, each on the back end you give it, judge a change independently, then merge their findings
inputs:
  change: prompt
# Model ids differ between back ends, so none is fixed here, and both reviewers use the run's model until you part them.
# Either give each step a `modelId` in your own copy, or give each agent a back end in wfc.toml:
#
#   [agents.semantic_reviewer]
#   backend = "claude"
#   [agents.wf-code-reviewer]
#   backend = "codex"
steps:
  - type: parallel
    id: reviews
    joinPolicy: all
    branches:
      - type: step
        id: first-review
        agent: semantic_reviewer
        prompt: |
          Review this change: {{change}}

          Work from the outside in. Begin with what users and callers rely on, and find where the change alters it.
          Say which commits or files you took the change to be; fail the step if you cannot find it. Your final message
          is the review, and either verdict is a successful one.

      - type: step
        id: second-review
        agent: wf-code-reviewer
        prompt: |
          Review this change: {{change}}

          Work from the inside out. Begin with each changed line, and find the input or state that makes it misbehave.
          Say which commits or files you took the change to be; fail the step if you cannot find it. Your final message
          is the review, and either verdict is a successful one.

  - type: step
    id: aggregate
    agent: wf-review-aggregator
    prompt: |
      Merge these independent reviews of: {{change}}

      {{first-review.output}}

      {{second-review.output}}

      Your final message is the report. Mark each finding as raised by both reviewers or by one, and settle their
      disagreements from the code. Either verdict is a successful step.
    result:
      verdict: {enum: [approved, changes], description: "`changes` if any blocking finding stands"}
