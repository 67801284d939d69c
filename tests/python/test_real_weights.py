"""SmolLM2-135M-Instruct, against llama.cpp on the same files."""

import re
import shutil

import numpy as np
import pytest

import assets
from engines import Junco, llama_cpp_logits, run

pytestmark = pytest.mark.slow


def model_file(kind):
    """The K mixes come from llama.cpp's own quantiser. Most rows are too short for K blocks."""
    if "_K_" not in kind:
        return assets.smollm(kind)
    return assets.cached(
        f"models/smollm2-135m-instruct-{kind}.gguf",
        lambda path: run(assets.llama_program("llama-quantize"), assets.smollm("F16"), path, kind),
    )


def log_softmax(logits):
    logits = logits.astype(np.float64)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


@pytest.mark.parametrize("kind", ["F16", "Q8_0", "Q5_K_M", "Q5_K_S", "Q4_K_M", "Q4_0"])
def test_perplexity_is_within_one_percent(kind, root):
    model, text = model_file(kind), (root / "LICENSE").read_bytes()
    report = Junco().json("perplexity", model, "-f", "-", stdin=text)
    ids = Junco().json("tokenize", model, stdin=text)
    surprises = []
    for window in np.reshape(ids[: len(ids) // 512 * 512], (-1, 512)):
        chances = log_softmax(llama_cpp_logits(model, window)[256:511])
        surprises += list(-chances[range(255), window[257:]])
    print(f"junco {report['perplexity']:.4f}, llama.cpp {np.exp(np.mean(surprises)):.4f}")
    assert report["scored_tokens"] == len(surprises) > 1000
    assert report["perplexity"] == pytest.approx(np.exp(np.mean(surprises)), rel=0.01)


def test_the_q8_cache_costs_no_more_than_llama_cpps(root):
    """Each engine against itself with an F32 cache. F16 weights add no rounding to hide it in."""
    model = model_file("F16")
    ids = Junco().json("tokenize", model, stdin=(root / "LICENSE").read_bytes())
    windows = np.reshape(ids[: len(ids) // 512 * 512], (-1, 512))

    def ours(window, is_q8):
        return Junco().logits(model, window, kv="q8" if is_q8 else "f32")

    def theirs(window, is_q8):
        return llama_cpp_logits(model, window, q8_cache=is_q8)

    def cost(name, engine):
        divergences, surprises = [], []
        for window in windows:
            exact, rounded = (log_softmax(engine(window, q8)[256:511]) for q8 in (False, True))
            divergences += list((np.exp(exact) * (exact - rounded)).sum(axis=1))
            surprises.append([-each[range(255), window[257:]].mean() for each in (exact, rounded)])
        before, after = np.exp(np.mean(surprises, axis=0))
        print(f"{name}: perplexity {before:.4f} to {after:.4f}, KL {np.mean(divergences):.2e}")
        return after / before, np.mean(divergences)

    ratio, divergence = cost("junco", ours)
    assert ratio == pytest.approx(1, abs=0.005)
    assert 0 < divergence < cost("llama.cpp", theirs)[1]


def test_perplexity_is_defined_as_llama_perplexity_defines_it(smollm, root, tmp_path):
    text = shutil.copy(root / "LICENSE", tmp_path)
    options = ["-m", smollm, "-f", text, "-c", 128, "--chunks", 4, "-t", 1]
    output = run(assets.llama_program("llama-perplexity"), *options)
    expected = float(re.search(rb"PPL = ([\d.]+)", output.stdout + output.stderr)[1])
    report = Junco().json("perplexity", smollm, "-f", text, "--ctx", 128, "--windows", 4)
    assert report["perplexity"] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("kind", ["F16", "Q5_K_M", "Q5_K_S", "Q4_K_M", "Q4_0"])
def test_it_knows_the_capital_of_france(kind):
    options = ["-p", "What is the capital of France?", "--temp", 0, "-n", 7]
    assert (
        Junco().json("run", model_file(kind), *options)["text"] == "The capital of France is Paris."
    )
