import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from events.errors import Unavailable
from projections.search import loading
from projections.search.chunking import MAX_TOKENS, passages
from projections.search.embedding import DEFAULT_MODEL, load_embedder
from projections.search.entries import Entry
from projections.search.query import rank

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
E5 = "intfloat/e5-small-v2"
NOTES = ["Invoices are due in thirty days.", "My dog is afraid of thunder.", "The train leaves at noon."]


@pytest.mark.parametrize(
    ("name", "max_tokens", "query"),
    [
        (DEFAULT_MODEL, 256, "which pet gets scared in storms?"),
        (MULTILINGUAL, 128, "我的狗害怕什么？"),
        (E5, 512, "which pet gets scared in storms?"),
    ],
)
def test_a_model_finds_by_meaning(name, max_tokens, query):
    model = load_embedder(name)
    vectors = model.embed_passages(NOTES)
    assert (model.name, model.dimension, model.max_tokens) == (name, 384, max_tokens)
    assert (vectors.shape, vectors.dtype) == ((3, 384), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.argmax(vectors @ model.embed_query(query)) == 1
    assert model.embed_passages([]).shape == (0, 384)
    assert model.count_tokens(["word " * 1000])[0] > 1000
    assert np.isfinite(model.embed_passages(["word " * 1000, "", "a\0b"])).all()


def test_e5_gets_its_prefixes():
    model = load_embedder(E5)
    assert (model.query_prefix, model.passage_prefix) == ("query: ", "passage: ")
    assert model.embed_query(NOTES[0]) @ model.embed_passages(NOTES)[0] < 0.99
    assert model.count_tokens(["dog"]) == [5]


def test_a_vector_does_not_depend_on_its_batch():
    model = load_embedder(DEFAULT_MODEL)
    assert np.array_equal(model.embed_passages(NOTES)[1], model.embed_passages(NOTES[1:2])[0])


def test_threads_share_one_model():
    with ThreadPoolExecutor(4) as pool:
        assert len({id(model) for model in pool.map(load_embedder, [DEFAULT_MODEL] * 4)}) == 1


def test_the_cached_default_model_needs_neither_torch_nor_the_network():
    load_embedder(DEFAULT_MODEL)
    script = """
import sys
network = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and network.append(event))
from projections.search.embedding import DEFAULT_MODEL, load_embedder
from projections.search.query import rank
load_embedder(DEFAULT_MODEL).embed_query("hello")
print(network, "torch" in sys.modules)
"""
    no_gpu_tools = {**os.environ, "PATH": ""}
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", script], env=no_gpu_tools, cwd=root, text=True)
    assert output.strip() == "[] False"


def test_a_failure_is_remembered_and_then_tried_again(tmp_path, monkeypatch):
    folder = tmp_path / "my model"
    with pytest.raises(Unavailable, match=r"my model.* could not be loaded: ."):
        load_embedder(str(folder))

    load_embedder(E5)
    folder.symlink_to(Path(hf_hub_download(E5, "config.json", local_files_only=True)).parent)
    with pytest.raises(Unavailable):
        load_embedder(str(folder))
    monkeypatch.setattr(loading, "RETRY_SECONDS", 0)
    assert load_embedder(str(folder)).dimension == 384


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("name", "query"), [(MULTILINGUAL, "Wovor hat mein Hund Angst?"), (E5, "which pet gets scared in storms?")]
)
async def test_another_model_finds_a_section_with_no_word_in_common(index, name, query):
    model = load_embedder(name)
    text = "".join(f"# Note {number}\n{note}\n" for number, note in enumerate(NOTES))
    entries = index.entry(text, corpus="files", markdown=True), index.entry("The kettle is broken.")
    await index.put(*entries, embed=lambda passage: model.embed_passages([passage])[0])
    hits = await rank(index.conn, index.scope(), query, model.embed_query(query), limit=10)
    assert [(hit.text, hit.lexical_rank) for hit in hits] == [(NOTES[1], None), ("The kettle is broken.", None)]


@pytest.mark.parametrize("kind", ["static", "prompt left out of the vector"])
def test_a_model_gives_the_vectors_that_its_library_does(kind, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    model = SentenceTransformer(E5)
    if kind == "static":
        model = SentenceTransformer(modules=[StaticEmbedding(model.tokenizer, embedding_dim=16)])
    else:
        model.set_pooling_include_prompt(False)
    model.prompts = {"query": "question: ", "document": "text: "}
    model.save(str(tmp_path), create_model_card=False)

    ours = load_embedder(str(tmp_path))
    assert ours.embed_query(NOTES[0]) == pytest.approx(
        model.encode_query(NOTES[0], normalize_embeddings=True), abs=1e-5
    )
    assert ours.embed_passages(NOTES) == pytest.approx(
        model.encode_document(NOTES, normalize_embeddings=True), abs=1e-5
    )
    long = Entry(uuid4(), uuid4(), "files", "default", "ann", " ".join(NOTES * 60))
    assert len(cut := passages(long, ours)) > 1 and max(ours.count_tokens([one.text for one in cut])) <= MAX_TOKENS
