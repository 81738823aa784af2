recipe: investigate.wfc.yaml
inputs: {question: "Why is the build slow?"}
cases:
  answered:
    expect:
      status: completed
      prompts: {investigate: "Why is the build slow?"}
  unanswerable:
    steps:
      investigate: {signal: error, message: There is no build here.}
    expect:
      status: failed
      errors: {investigate: There is no build here.}
