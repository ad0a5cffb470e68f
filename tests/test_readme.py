import re
import shutil
import subprocess

import pytest

from benchmarks.server import Server


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_readmes_example_gives_the_answers_that_it_shows(tmp_path, request):
    blocks = re.findall(r"```sh\n(.*?)```", (request.config.rootpath / "README.md").read_text(), re.DOTALL)
    [example] = [block for block in blocks if block.startswith("curl")]
    with Server(tmp_path, "--demo") as server:
        script = example.replace("localhost:8000", f"--noproxy '*' {server.url}")
        output = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=True).stdout
    answers = [re.findall(r'{"answer":"(\w+)"', text) for text in (output, example)]
    assert answers == [["Berlin", "Bonn"]] * 2
