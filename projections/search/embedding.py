"""Text to unit vectors: the default model through ONNX on a CPU, any other through sentence-transformers."""

import os
import re
import shutil
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from events.errors import Unavailable
from projections.search import light_install
from projections.search.loading import Loader, cache_first

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

INT8_FILES = [("Xenova/all-MiniLM-L6-v2", file) for file in ("tokenizer.json", "onnx/model_quantized.onnx")]
_MAX_THREADS = 4
# These models need prefixes that their configuration does not name.
_E5_FAMILY = re.compile(r"(?<![a-z0-9])e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)

Floats = NDArray[np.float32]


class Embedder(ABC):
    """A loaded model. Safe to share between threads."""

    def __init__(
        self,
        name: str,
        dimension: int,
        max_tokens: int,
        tokenizer: Tokenizer,
        query_prefix: str = "",
        passage_prefix: str = "",
    ) -> None:
        self.name = name
        self.dimension = dimension
        self.max_tokens = max_tokens
        self.query_prefix = query_prefix
        self.passage_prefix = passage_prefix
        self._tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Each text's length as a passage, prefix and markers included: it fits up to `max_tokens`."""
        return [len(self._tokenizer.encode(self.passage_prefix + text)) for text in texts]

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        if not texts:
            return np.empty((0, self.dimension), np.float32)
        return _unit(self._embed(list(texts), queries=False))

    def embed_query(self, text: str) -> Floats:
        vector: Floats = _unit(self._embed([text], queries=True))[0]
        return vector

    @abstractmethod
    def _embed(self, texts: list[str], *, queries: bool) -> Floats:
        """One row for each text, which is cut at `max_tokens`."""


class _Int8MiniLM(Embedder):
    def __init__(self) -> None:
        import onnxruntime

        tokenizer, weights = (hub_file(*file) for file in INT8_FILES)
        super().__init__(DEFAULT_MODEL, 384, 256, Tokenizer.from_file(tokenizer))
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # A run stays on its caller's thread, so there is no pool to spin while idle.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._threads = ThreadPoolExecutor(max(1, min(_MAX_THREADS, os.cpu_count() or 1) - 1), "embed")

    def _embed(self, texts: list[str], *, queries: bool) -> Floats:
        # One text a run: int8 scales are chosen for a whole batch, so its texts would alter each other.
        if len(texts) == 1:
            return self._embed_one(texts[0])[np.newaxis]
        # The caller works from the other end, so it never waits behind another caller's texts.
        jobs = [(self._threads.submit(self._embed_one, text), text) for text in texts]
        return np.stack([self._embed_one(text) if job.cancel() else job.result() for job, text in jobs[::-1]][::-1])

    def _embed_one(self, text: str) -> Floats:
        tokens = self._tokenizer.encode(text).ids
        ids = np.array([tokens[:-1][: self.max_tokens - 1] + tokens[-1:]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: Floats = self._session.run(None, inputs)[0][0].mean(axis=0)
        return vector


class _SentenceTransformer(Embedder):
    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer

        source = str(Path(name).expanduser())
        model = cache_first(lambda cached: SentenceTransformer(source, local_files_only=cached))
        e5 = bool(_E5_FAMILY.search(name))
        prompts = model.prompts
        # A static model has a bare tokenizer, and no limit to a text's length.
        tokenizer = getattr(model.tokenizer, "backend_tokenizer", model.tokenizer)
        super().__init__(
            name,
            model.get_embedding_dimension(),
            int(min(model.max_seq_length, sys.maxsize)),
            Tokenizer.from_str(tokenizer.to_str()),
            query_prefix=prompts.get("query") or ("query: " if e5 else ""),
            passage_prefix=prompts.get("document") or prompts.get("passage") or ("passage: " if e5 else ""),
        )
        self._model = model
        self._lock = threading.Lock()  # encoding reconfigures the model's own tokenizer

    def _embed(self, texts: list[str], *, queries: bool) -> Floats:
        # The library adds the prefix, as some models leave it out of the vector, or route queries another way.
        encode = self._model.encode_query if queries else self._model.encode_document
        prefix = self.query_prefix if queries else self.passage_prefix
        with self._lock:
            return np.asarray(encode(texts, prompt=prefix or None, show_progress_bar=False), np.float32)


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return unit


def _has_gpu() -> bool:
    # Spares a machine without one the import of torch.
    if light_install.is_light() or shutil.which("nvidia-smi") is None:
        return False
    import torch

    return bool(torch.cuda.is_available())


def hub_file(model: str, file: str) -> str:
    """The path of one of a model's files, which is downloaded only if it is not in the cache."""
    _quieten_libraries()
    from huggingface_hub import hf_hub_download

    return cache_first(lambda cached: hf_hub_download(model, file, local_files_only=cached))


def _quieten_libraries() -> None:
    """They read these when they are imported."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def install_for(name: str) -> None:
    """Install what this model needs here, if `./run` has left it out. Raises Unavailable if that fails."""
    if name != DEFAULT_MODEL:
        light_install.complete()
    elif light_install.is_light() and light_install.driver_lists_a_gpu():
        with suppress(Unavailable):  # the CPU will do
            light_install.complete()


def _open(name: str) -> Embedder:
    _quieten_libraries()
    install_for(name)
    return _Int8MiniLM() if name == DEFAULT_MODEL and not _has_gpu() else _SentenceTransformer(name)


EMBEDDERS = Loader("embedding model", _open)


def load_embedder(name: str) -> Embedder:
    """The model with this hub name or in this folder. Blocks, and raises Unavailable with the reason."""
    return EMBEDDERS.load(name)
