repos:
  - repo: local
    hooks:
      - id: penalty-beam-check
        name: Translations are complete, current and sound
        entry: penalty-beam check
        language: system
        pass_filenames: false
        always_run: true
