"""A real model under conda-forge's llama.cpp, on loopback. Both are installed in memfold's cache on first use.

python -m tests.llama [MODEL]      installs them, and prints the server's and the model's path
"""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
from filelock import FileLock

from memfold.embedded import binaries
from tests.harness import Process, eventually

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "post_attention_layernorm": "ffn_norm",
    "input_layernorm": "attn_norm",
    "self_attn.o_proj": "attn_output",
    r"self_attn.(\w)_proj": r"attn_\1",
    r"mlp.(\w+)_proj": r"ffn_\1",
}


def installed(model=SMALLEST):
    """The paths of `llama-server` and of the model, at eight bits a weight."""
    folder = binaries.cache_dir() / "llama.cpp"
    folder.mkdir(parents=True, exist_ok=True)
    programs, weights = folder / "programs", folder / f"{model.rpartition('/')[2]}.gguf"
    with FileLock(folder / "install.lock"):
        if not (programs / ".installed").exists():
            installer = Path(binaries.__file__).with_name("installer.py")
            downloads = folder / "downloads"
            command = [sys.executable, "-P", installer, "conda-forge", programs, downloads, "llama.cpp * cpu*"]
            subprocess.run(command, check=True)
            shutil.rmtree(downloads)
            (programs / ".installed").touch()
        if not weights.exists():
            convert(model, unfinished := weights.with_suffix(".part"))
            unfinished.rename(weights)
    return programs / "bin" / "llama-server", weights


def convert(model, target):
    """SmolLM2 as its makers publish it, in llama.cpp's format. conda-forge's package comes without a converter."""
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors import safe_open

    source = Path(snapshot_download(model, allow_patterns=["*.json", "merges.txt", "model.safetensors"]))
    config, tokenizer = (json.loads((source / name).read_bytes()) for name in ("config.json", "tokenizer.json"))
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["attn_q"])
    writer.add_head_count_kv(heads["attn_k"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if one in special else gguf.TokenType.NORMAL for one in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)

    with safe_open(source / "model.safetensors", "pt") as tensors:
        for name in list(tensors.keys()):
            values = tensors.get_tensor(name).float().numpy()
            for theirs, ours in LAYERS.items():
                name = re.sub(theirs, ours, name)
            if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring pairs, not halves
                values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
            writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(log, context_tokens, model=SMALLEST):
    """Yields the base URL of its API."""
    server, weights = installed(model)
    options = f"--host 127.0.0.1 --port 0 --ctx-size {context_tokens} --parallel 1 --threads 1 --offline"
    process = Process([server, "--model", weights, *options.split()], None, log)
    try:
        url = process.expect(r"listening on (http://127\.0\.0\.1:\d+)")[1]
        eventually(lambda: httpx.get(f"{url}/health", trust_env=False).is_success, "the model to load")
        yield f"{url}/v1"
    finally:
        process.kill()


if __name__ == "__main__":
    print(*installed(*sys.argv[1:]), sep="\n")
