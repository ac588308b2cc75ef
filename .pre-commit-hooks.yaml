- id: penalty-beam-check
  name: Translations are complete, current and sound
  description: Fail on a missing, stale or broken translation. It needs no model.
  entry: penalty-beam check
  language: python
  pass_filenames: false
  always_run: true
