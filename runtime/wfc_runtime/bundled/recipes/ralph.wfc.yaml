name: ralph
description: Work through a Markdown checklist, one item per fresh agent session, until every box is ticked
inputs:
  checklist: file
steps:
  - type: repeat
    id: until-ticked
    maxIterations: 50
    onMaxIterations: pause
    until: next-item.result.remaining == 0
    steps:
      - type: step
        id: next-item
        agent: wf-coder
        artifacts:
          checklist: "{{checklist}}"
        prompt: |
          The file {{checklist}} is a checklist: `- [ ]` or a plain bullet is to do, and `- [x]` is done. If there is no
          such file, or it lists nothing, fail the step.

          1. Read it all, notes included, and take the first item that is not done. Do that one item only. An earlier
             session may have started it.
          2. Check the result, with the project's tests where they apply. Do not commit.
          3. Tick the item only once it works. Beneath it, add a line on anything that the next session should know.
             Never delete or reword an item; if it is too large, add smaller ones beneath it and do the first.
          4. Read the checklist again, and count the items that are still to do.

          If the item needs a decision, or its notes show two failed attempts, ask for input rather than skip it.
        result:
          remaining: {type: integer, description: How many items of the checklist are not ticked now}
