- id: wfc-validate
  name: wfc validate
  description: Report errors and warnings in workflow recipes.
  entry: wfc validate
  language: python
  files: \.(workflow|wfc)\.(json|ya?ml)$
  require_serial: true

- id: wfc-compile-check
  name: wfc compile --check
  description: Fail if the compiled plans are out of date.
  entry: wfc compile --check
  language: python
  # A deleted recipe is in no list of changed files, so this looks at the whole folder every time.
  pass_filenames: false
  always_run: true
