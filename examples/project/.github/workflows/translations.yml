name: Translations
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: .github/workflows/translations.yml
      # Or the git URL or the wheel that you install the package from. No model is downloaded.
      - run: pip install hf-penalty-beam
      - run: penalty-beam check --format github
