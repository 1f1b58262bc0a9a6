- id: remend-verify
  name: remend verify
  description: Shows whether the tests prove the commits that are being pushed.
  entry: remend verify --pre-push
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: 3.2.0
