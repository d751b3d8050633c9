# One hook that calls `make lint`, so that the checks and their versions are those of CI.
repos:
  - repo: local
    hooks:
      - id: lint
        name: make lint
        entry: make lint
        language: system
        pass_filenames: false
        files: \.(py|pyi|cpp|hpp|toml)$
