import re
import shutil
import subprocess

import pytest

from benchmarks.server import Server


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_readmes_examples_give_the_answers_that_they_show(tmp_path, request):
    blocks = re.findall(r"```sh\n(.*?)```", (request.config.rootpath / "README.md").read_text(), re.DOTALL)
    example = "".join(block for block in blocks if block.startswith("curl"))
    with Server(tmp_path, "--demo") as server:
        script = example.replace("localhost:8000", server.url).replace("curl ", "curl --noproxy '*' ")
        output = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=True).stdout
    answers = [re.findall(r'{"answer":"(\w+)"', text) for text in (output, example)]
    assert answers == [["Berlin", "Bonn", "Syrah"]] * 2


def test_every_link_in_the_manual_leads_somewhere(request):
    root = request.config.rootpath
    for page in [root / "README.md", *root.glob("docs/*.md"), *root.glob("models/packs/*/README.md")]:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles], (page, heading)
