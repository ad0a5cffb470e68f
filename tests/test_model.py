import numpy as np
import onnx
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from models import slots, writer
from models.engines.onnx_engine import OnnxEngine, cached_files
from models.engines.stages import stage_builder
from models.engines.torch_engine import TorchEngine
from models.errors import ModelError
from models.pack import SHIPPED
from models.reader import Reader
from models.spans import salient_spans
from models.t5 import Decoder, Encoder, Projection, segment_mask
from models.text import END, PAD, relation_words
from service.settings import Settings

FACTS = [("capital", "Berlin"), ("date of birth", "1867-11-07"), ("tolerance", "<2 mm"), ("owner", "Marn Holdings Ltd")]
QUESTIONS = [
    "What is the capital of Germany?",
    "when was ada born",
    "What tolerance has part 7?",
    "Who owns the ferry?",
]


@pytest.fixture(scope="module")
def vocabulary(pack):
    return pack.vocabulary()


def first_t5():
    """The first T5's shape: ReLU, and a tied, scaled output layer."""
    torch.manual_seed(0)
    config = transformers.T5Config(d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=4, decoder_start_token_id=PAD)
    return transformers.T5ForConditionalGeneration(config).eval()


@torch.no_grad()
@pytest.mark.parametrize("kind", ["flan", "first"])
def test_our_forward_pass_equals_transformers(t5, kind):
    model, generator = t5 if kind == "flan" else first_t5(), torch.Generator().manual_seed(0)
    source, target = (torch.randint(5, 30_000, (2, length), generator=generator) for length in (150, 6))
    source[1, 20:] = PAD
    real = (source != PAD).long()
    expected = model(input_ids=source, attention_mask=real, decoder_input_ids=target)
    states, decoder = Encoder(model)(model.shared(source), real), Decoder(model)
    ones = torch.ones_like(target)
    logits = decoder.vocabulary(decoder(model.shared(target), ones, states, segment_mask(ones, real)))
    torch.testing.assert_close(states[real > 0], expected.encoder_last_hidden_state[real > 0], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(logits, expected.logits, atol=2e-3, rtol=1e-4)


@torch.no_grad()
def test_sequences_packed_in_one_row_do_not_meet(t5):
    embedded, encoder = t5.shared(torch.arange(100, 112))[None], Encoder(t5)
    together = encoder(embedded, torch.tensor([[1] * 5 + [2] * 7]))
    torch.testing.assert_close(together[:, 5:], encoder(embedded[:, 5:], torch.ones(1, 7)), atol=1e-5, rtol=1e-4)


@torch.no_grad()
def test_folding_an_adapter_in_keeps_its_effect():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(8, 6, bias=False), torch.randn(3, 8)
    projection = Projection([layer], rank=2)
    projection.up.normal_()
    adapted = projection(x)
    projection.merge()
    torch.testing.assert_close(projection(x), adapted)
    assert not torch.allclose(adapted, layer(x))


def reader_on(pack, t5, device, dtype):
    engine = TorchEngine(stage_builder(pack, t5), t5, torch.device(device), dtype)
    return Reader(engine, pack)


def reading(reader):
    drafts = [draft for [draft] in writer.draft(reader.engine, [reader.vocabulary.fact(*fact) for fact in FACTS])]
    return np.array([reader.point(heard, drafts) for heard in reader.hear(QUESTIONS)]), reader.spell(drafts)


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize("engine", ["default", "cpu bf16", pytest.param("cuda bf16", marks=needs_gpu)])
def test_engines_agree_with_fp32(pack, t5, demo, engine):
    reader = demo.reader if engine == "default" else reader_on(pack, t5, engine.split()[0], torch.bfloat16)
    (scores, spelled), (expected, _) = reading(reader), reading(reader_on(pack, t5, "cpu", torch.float32))
    assert np.abs(scores - expected).max() < 0.6
    assert scores.argmax(1).tolist() == [0, 1, 2, 3]
    assert [text for text, _ in spelled] == [value for _, value in FACTS]


def test_the_cpu_engine_is_really_int8(pack):
    OnnxEngine(pack, Settings().cache, 1)
    graph = onnx.load(cached_files(pack, Settings().cache)["listen"]).graph
    assert sum(node.op_type == "MatMulIntegerToFloat" for node in graph.node) == 4 * 8


def test_mode_none_is_the_stock_models_greedy_output(pack, t5, vocabulary):
    for question, (text, _) in zip(QUESTIONS, reader_on(pack, t5, "cpu", torch.float32).recall(QUESTIONS), strict=True):
        expected = t5.generate(torch.tensor([[*vocabulary.encode(question), END]]), max_new_tokens=24)
        assert text == vocabulary.decode(expected[0].tolist())


@pytest.mark.skipif(torch.cuda.is_available(), reason="bit for bit on the CPU engine only")
@given(st.permutations(range(12)), st.integers(1, 12))
def test_a_batch_changes_no_bit(demo, order, size):
    texts = [f"{question} {'x ' * extra}" for question in QUESTIONS for extra in range(3)]
    reader, chosen = demo.reader, [texts[at] for at in order[:size]]
    passages = [reader.vocabulary.fact("note", text) for text in chosen]
    assert writer.draft(reader.engine, passages)[0] == writer.draft(reader.engine, passages[:1])[0]
    assert all(map(np.array_equal, reader.hear(chosen)[0], reader.hear(chosen[:1])[0]))


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_cuda_is_never_quietly_replaced(pack):
    with pytest.raises(ModelError, match="no GPU"):
        TorchEngine.of(pack, "cuda")


@given(st.lists(st.sampled_from(["</s>", "＜/s＞", "<pad>", "<extra_id_0>", "<unk>", "‹/s›"]) | st.text(), max_size=4))
def test_typed_text_never_becomes_a_control_token(vocabulary, parts):
    assert all(2 < token < 32_000 for token in vocabulary.encode("".join(parts).replace("\0", "")))


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=1, max_size=20))
def test_ascii_survives_the_vocabulary(vocabulary, text):
    assert vocabulary.decode(vocabulary.encode(text)) == text


@pytest.mark.parametrize("relation", ["listPrice", "LIST_PRICE", "ListPrice", " list  price"])
def test_relation_names_read_as_words(relation):
    assert relation_words(relation) == "list price"


@given(st.sampled_from([slots.KEY, slots.CUE, slots.VALUE]), st.integers(0, 1000))
def test_stored_slots_are_what_training_saw(form, seed):
    vectors = torch.randn(3, form.width, generator=torch.Generator().manual_seed(seed))
    restored = torch.from_numpy(form.unpack(form.pack(vectors.numpy()).tobytes()))
    torch.testing.assert_close(restored, form.levels(form.codes(vectors)))
    assert functional.cosine_similarity(restored, vectors).min() > 0.85


def test_salient_spans():
    sentence = "On 3 May 1987 the Bank of Tarn paid $1,200 for 40 kg of smoked eel in New York."
    spans = {sentence[start:end] for start, end in salient_spans(sentence)}
    assert {"3 May 1987", "Bank of Tarn", "$1,200", "40 kg", "New York"} <= spans


def test_the_shipped_packs_are_small():
    assert sum(file.stat().st_size for file in SHIPPED.glob("*/*")) < 35_000_000
