"""The manual's example of choosing a model, from training to the choice."""

import re
import runpy
import shlex

from commands import ROOT, invoke


def test_three_networks(folder):
    (folder / "docs").symlink_to(ROOT / "docs")
    example = re.search(r"```sh\n(.*?)\n```", (ROOT / "docs/choosing.md").read_text(), re.DOTALL)
    training, *commands = map(shlex.split, example[1].splitlines())
    runpy.run_path(training[1], run_name="__main__")
    results = [invoke(*command[1:]) for command in commands]
    assert [result.exit_code for result in results] == [0, 0, 0], [r.stderr for r in results]
    assert results[0].stdout.startswith("Recommended: cnn")
    assert results[-1].stdout.startswith("Recommended: mlp")
