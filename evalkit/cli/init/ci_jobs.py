"""A first CI job, for GitHub Actions or GitLab CI."""

import json
import os
import shlex
from typing import Literal, NamedTuple

CiSystem = Literal["github", "gitlab"]

GITHUB_FILE = os.path.join(".github", "workflows", "evalkit.yml")
GITLAB_FILE = ".gitlab-ci.yml"
GITLAB_INCLUDE = "evalkit.gitlab-ci.yml"  # for a repository that has a pipeline already
SET_URL = "Set the CI variable EVALKIT_GIT_URL to the address of evalkit's repository."

GITHUB_JOB = """\
name: model quality
on: pull_request
permissions:
  contents: read
jobs:
  evalkit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install uv
      # The CPU build of torch saves several gigabytes.
      - run: uv pip install --system --torch-backend cpu "git+$EVALKIT_GIT_URL"
        env:
          EVALKIT_GIT_URL: ${{{{ vars.EVALKIT_GIT_URL }}}}
      # Add the step that writes the files which the next step evaluates.
      - run: {command}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evalkit
          path: {reports}
"""
GITLAB_JOB = """\
evalkit:
  image: python:3.11
  script:
    - pip install uv
    # The CPU build of torch saves several gigabytes.
    - uv pip install --system --torch-backend cpu "git+$EVALKIT_GIT_URL"
    # Add the step that writes the files which the next step evaluates.
    - {command}
  artifacts:
    when: always
    paths: [{reports}]
    reports:
      junit: {junit}
"""
# What makes the report ready for `evalkit history`, and where it goes.
GITHUB_FLAGS = '--commit "$GITHUB_SHA" --date "$(git show -s --format=%cI)"'
GITLAB_FLAGS = '--commit "$CI_COMMIT_SHA" --date "$CI_COMMIT_TIMESTAMP" -o evalkit-report.xml'
OUTPUTS = "-o evalkit-report.json -o evalkit-report.html"


class CiJob(NamedTuple):
    """A job's file, and what the user must still do for it to run."""

    path: str
    text: str
    advice: str


def job_path(system: CiSystem) -> str:
    """Where the job goes, from the working folder."""
    root = _repository_root()
    if system == "github":
        name = GITHUB_FILE
    elif os.path.lexists(os.path.join(root, GITLAB_FILE)):
        name = GITLAB_INCLUDE
    else:
        name = GITLAB_FILE
    return os.path.relpath(os.path.join(root, name))


def ci_job(system: CiSystem, command: str) -> CiJob:
    """The job that runs this command in the working folder."""
    folder = os.path.relpath(os.getcwd(), _repository_root()).replace(os.sep, "/")
    prefix = ""
    if folder != os.curdir:
        command = f"cd {shlex.quote(folder)} && {command}"
        prefix = f"{folder}/"
    reports = json.dumps(f"{prefix}evalkit-report.*")
    path = job_path(system)
    advice = f"{SET_URL} In {path}, add the step that makes the predictions."
    if system == "github":
        script = _yaml_text(f"{command} {GITHUB_FLAGS} {OUTPUTS}")
        return CiJob(path, GITHUB_JOB.format(command=script, reports=reports), advice)
    script = _yaml_text(f"{command} {GITLAB_FLAGS} {OUTPUTS}")
    junit = json.dumps(f"{prefix}evalkit-report.xml")
    if os.path.basename(path) == GITLAB_INCLUDE:
        advice += f" Add 'include: {GITLAB_INCLUDE}' to {GITLAB_FILE}."
    return CiJob(path, GITLAB_JOB.format(command=script, reports=reports, junit=junit), advice)


def _yaml_text(text: str) -> str:
    """Write a text as a YAML value on one line, in quotes only if it needs them."""
    import yaml

    item = yaml.safe_dump([text], width=2**30, allow_unicode=True)
    return item.removeprefix("- ").rstrip()


def _repository_root() -> str:
    """The nearest folder that has .git, or else the working folder."""
    folder = os.getcwd()
    while not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return os.getcwd()
        folder = parent
    return folder
