"""SmolLM2-135M-Instruct, against llama.cpp on the same files."""

import re
import shutil

import numpy as np
import pytest

import assets
from engines import Junco, llama_cpp_logits, run

pytestmark = pytest.mark.slow


def model_file(kind):
    """Q4_K_M comes from llama.cpp's own quantiser, and is mostly Q5_0."""
    if kind != "Q4_K_M":
        return assets.smollm(kind)
    return assets.cached(
        "models/smollm2-135m-instruct-Q4_K_M.gguf",
        lambda path: run(assets.llama_program("llama-quantize"), assets.smollm("F16"), path, kind),
    )


@pytest.mark.parametrize("kind", ["F16", "Q8_0", "Q4_0", "Q4_K_M"])
def test_perplexity_is_within_one_percent(kind, root):
    model, text = model_file(kind), (root / "LICENSE").read_bytes()
    report = Junco().json("perplexity", model, "-f", "-", stdin=text)
    ids = Junco().json("tokenize", model, stdin=text)
    surprises = []
    for window in np.reshape(ids[: len(ids) // 512 * 512], (-1, 512)):
        logits = llama_cpp_logits(model, window)[256:511].astype(np.float64)
        surprises += list(np.log(np.exp(logits).sum(axis=1)) - logits[range(255), window[257:]])
    print(f"junco {report['perplexity']:.4f}, llama.cpp {np.exp(np.mean(surprises)):.4f}")
    assert report["scored_tokens"] == len(surprises) > 1000
    assert report["perplexity"] == pytest.approx(np.exp(np.mean(surprises)), rel=0.01)


def test_perplexity_is_defined_as_llama_perplexity_defines_it(smollm, root, tmp_path):
    text = shutil.copy(root / "LICENSE", tmp_path)
    output = run(
        assets.llama_program("llama-perplexity"), "-m", smollm, "-f", text, "-c", 128, "--chunks", 4
    )
    expected = float(re.search(rb"PPL = ([\d.]+)", output.stdout + output.stderr)[1])
    report = Junco().json("perplexity", smollm, "-f", text, "--ctx", 128, "--windows", 4)
    assert report["perplexity"] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("kind", ["F16", "Q4_0", "Q4_K_M"])
def test_it_knows_the_capital_of_france(kind):
    options = ["-p", "What is the capital of France?", "--temp", 0, "-n", 7]
    assert (
        Junco().json("run", model_file(kind), *options)["text"] == "The capital of France is Paris."
    )
