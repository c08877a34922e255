"""`memfold` with random vectors in place of the model's, for filling a large store quickly."""

import sys

import numpy as np

from memfold import cli
from projections.search.embedding import Embedder

COMMAND = [sys.executable, "-P", "-m", "bench.speed.synthetic"]

if __name__ == "__main__":
    chance = np.random.default_rng(0)

    def embed_passages(self: Embedder, texts: list[str]) -> np.ndarray:
        vectors = chance.standard_normal((len(texts), self.dimension), np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    Embedder.embed_passages = embed_passages  # type: ignore[assignment, method-assign]
    cli.main()
