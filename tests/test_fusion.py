import gzip
import json
import pickle

import numpy as np
import pytest
import safetensors.numpy

from kpstore.errors import BadFile
from service.cli import main
from service.memory import Memory
from service.reasoning.embeddings import read_embeddings, vector_of
from service.reasoning.fusing import fuse
from service.settings import Settings
from tests.helpers import ask, facts, patch, put_change

VECTORS = {"a1": [0.5, -1.0, 2.0], "b2": [1e-3, 4.0, 0.0]}
COLOURS, TOWNS = ["crimson", "teal", "amber"], ["Oldport", "Nerrow"]


def text(pattern, joint, head=""):
    return (head + "".join(pattern % (name, joint.join(map(str, v))) for name, v in VECTORS.items())).encode()


def as_npz(path, **arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read(path):
    return {row.name: vector_of(row).tolist() for row in read_embeddings(path)}


@pytest.mark.parametrize(
    "content",
    [
        text("%s %s \n", " ", "2 3\n"),
        text("%s %s\n", " "),
        text("%s\t%s\n", " "),
        text("%s\t%s\r\n", "\t", "\ufeffid\tx\ty\tz\r\n"),
        text("%s,%s\n", ",", ",0,1,2\n"),
        text('%s,"[%s]"\n', ", ", "id,embedding\n"),
        text('{"id": "%s", "embedding": [%s]}\n', ", "),
        gzip.compress(text("%s %s\n", " ")),
        safetensors.numpy.save({name: np.array(vector) for name, vector in VECTORS.items()}),
        safetensors.numpy.save({"all": np.array([*VECTORS.values()])}, {"ids": json.dumps([*VECTORS])}),
        {"ids": [*VECTORS], "vectors": [*VECTORS.values()]},
        VECTORS,
    ],
)
def test_the_usual_files_read_alike(tmp_path, content):
    path = tmp_path / "vectors"
    path.write_bytes(content) if isinstance(content, bytes) else as_npz(path, **content)
    assert read(path) == {name: pytest.approx(vector) for name, vector in VECTORS.items()}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a 1.0 2.0\nb 1.0 2.0 3.0\n", r"vectors:2: .*mixed width: 3 here, 2 at vectors:1"),
        ({"a": [1.0, 2.0], "b": [1.0]}, "mixed width"),
        (b"a 1.0 2.0\nb 1.0 nan\n", "vectors:2: .*NaN"),
        (b"a 1.0 2.0\nb 1.0 two\n", "vectors:2: .*no number"),
        (b'{"id": "a"}\n', "`vector`"),
        (b"", "no vectors"),
        (b"1 2\na \0\0\x80?\0\0\0@\n", "binary"),
        (pickle.dumps(VECTORS), "pickle"),
        ({"ids": np.array(["a"], object), "vectors": [[1.0]]}, "pickle"),
        ({"ids": ["a"], "vectors": [[1.0], [2.0]]}, "`ids`"),
        (b"PK\x03\x04 cut", "Cannot read"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "vectors"
    path.write_bytes(content) if isinstance(content, bytes) else as_npz(path, **content)
    with pytest.raises(BadFile, match=cause):
        read(path)


def test_fused_vectors_answer_for_entities_without_facts(tmp_path, capsys, caplog):
    """Each vector holds a colour and a town, and says nothing of the serial."""
    settings, path, rng = Settings(store=tmp_path / "store"), tmp_path / "vectors.txt", np.random.default_rng(0)
    with Memory(settings) as memory:
        known = [facts(colour=COLOURS[n % 3], town=TOWNS[n % 2], serial=str(n // 6)) for n in range(60)]
        memory.writes.submit([put_change(f"k{n}", f"Kiln {n}", own) for n, own in enumerate([*known, [], []])]).result()
    vectors = [np.r_[np.eye(3)[n % 3], np.eye(2)[n % 2]] + rng.normal(0, 0.05, 5) for n in range(63)]
    lines = [f"ENTITY/Kiln_{n} {' '.join(map(str, vector))}\n" for n, vector in enumerate(vectors)]
    command = ["fuse", str(path), "--store", str(settings.store), "--steps", "80", "--as-json"]

    path.write_text("".join(lines[:3]))
    assert main(command) == 1 and "It needs 10, and there are 3" in caplog.text
    path.write_text("".join(lines))
    assert main(command) == 0
    report = json.loads(capsys.readouterr().out)
    assert [report[name] for name in ("vectors", "matched", "teachers", "fused", "kept")] == [63, 62, 60, 2, 60]

    with Memory(settings) as memory:
        questions = ["What colour is Kiln 60?", "Which town is Kiln 61 in?", "What is the serial of Kiln 60?"]
        assert [ask(memory, q, knowledge="memory").answer for q in questions] == ["crimson", "Nerrow", None]
        assert ask(memory, questions[0]).answer is None  # a guess is no stored fact
        patch(memory, "k0", set=facts(colour="white"))
        assert ask(memory, "What colour is Kiln 0?", knowledge="memory").answer == "white"
        before = memory.position
        assert fuse(memory, path, steps=40, overwrite=True, dry_run=True).fused > 50 and memory.position == before
