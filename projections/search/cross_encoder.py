"""A small BERT that scores pairs of texts, run in numpy on its publisher's weights, so that it needs no torch."""

import json
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from projections.search.embedding import Floats, hub_file


class CrossEncoder:
    """Safe to share between threads."""

    def __init__(self, model: str) -> None:
        """`model` is the hub name or the folder of a BertForSequenceClassification with one label."""

        def file(name: str) -> str:
            return str(Path(model, name)) if Path(model).is_dir() else hub_file(model, name)

        config = json.loads(Path(file("config.json")).read_bytes())
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._weights: dict[str, Floats] = load_file(file("model.safetensors"))
        self._tokenizer = Tokenizer.from_file(file("tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(config["max_position_embeddings"])

    def logits(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """One for each pair. The pairs' tokens lie end to end, so nothing is padded."""
        encoded = [self._tokenizer.encode(*pair) for pair in pairs]
        bounds = [0, *accumulate(map(len, encoded))]
        indexes = {
            "word": [token for one in encoded for token in one.ids],
            "token_type": [side for one in encoded for side in one.type_ids],
            "position": [place for one in encoded for place in range(len(one))],
        }
        embedded = [self._weights[f"bert.embeddings.{kind}_embeddings.weight"][rows] for kind, rows in indexes.items()]
        states = self._normalised("bert.embeddings", np.sum(embedded, axis=0))
        for number in range(self._layers):
            states = self._layer(f"bert.encoder.layer.{number}", states, bounds)
        return self._linear("classifier", np.tanh(self._linear("bert.pooler.dense", states[bounds[:-1]])))[:, 0]

    def _layer(self, name: str, states: Floats, bounds: list[int]) -> Floats:
        by_head = [
            self._linear(f"{name}.attention.self.{part}", states).reshape(len(states), self._heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        ]
        each = [_attention(*(part[:, start:end] for part in by_head)) for start, end in pairwise(bounds)]
        attended = np.concatenate(each, axis=1).swapaxes(0, 1).reshape(states.shape)
        states = self._added(f"{name}.attention.output", attended, states)
        return self._added(f"{name}.output", _gelu(self._linear(f"{name}.intermediate.dense", states)), states)

    def _added(self, name: str, update: Floats, states: Floats) -> Floats:
        return self._normalised(name, states + self._linear(f"{name}.dense", update))

    def _linear(self, name: str, states: Floats) -> Floats:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalised(self, name: str, states: Floats) -> Floats:
        centred = states - states.mean(axis=1, keepdims=True)
        scaled: Floats = centred / np.sqrt(centred.var(axis=1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _attention(queries: Floats, keys: Floats, values: Floats) -> Floats:
    scores = queries @ keys.swapaxes(1, 2) / keys.shape[2] ** 0.5
    shares = np.exp(scores - scores.max(axis=2, keepdims=True))
    mixed: Floats = shares / shares.sum(axis=2, keepdims=True) @ values
    return mixed


def _gelu(x: Floats) -> Floats:
    """The usual approximation, as numpy has no error function."""
    activated: Floats = x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
    return activated
