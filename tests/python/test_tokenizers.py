"""`junco tokenize` against Hugging Face `tokenizers`, on real vocabularies."""

import functools
import json
import random
import resource
import sysconfig
import unicodedata
from pathlib import Path

import pytest
from tokenizers import Tokenizer

import assets
import unicode_tables
import vocabularies
from engines import Junco, run

NAMES = list(vocabularies.SOURCES)
GEMMAS = ["gemma4", "gemma4-phrases"]
SENTENCES = [
    "The junco's song isn't loud; THEY'RE shy, I'd say, and we'Ll WAIT. McDonald's iPhone12",
    "Der Vogel überwintert in Straßen, naïve Cafés; ça coûte 1.234,56 € l'unité.",
    "Сегодня птица поёт в лесу. Η φωνή του πουλιού είναι ήρεμη.",
    "灯心草雀在冬天飞到南方，2024年12月。ユキヒメドリは小さな鳥です。검은눈방울새는 작다.",
    "الطائر يُغَنِّي في الصباح ١٢٣. הַצִּפּוֹר שָׁרָה בבוקר.",
    "चिड़िया सुबह गाती है। পাখি গান গায়। பறவை பாடுகிறது. นกน้อยร้องเพลงตอนเช้า",
    "Con chim nhỏ hót vào buổi sáng. ǅungla ſong ﬁne Å Ω ½ Ⅻ x²",
    "👩‍👩‍👧‍👦 🐦‍⬛ 🇻🇳 👍🏽 ❤️ 1️⃣ 𝔘𝔫𝔦 🫩",
    "for (int i = 0; i < n; ++i) {\r\n\tsum += a[i] * 0x1Fu; // ok\r\n}\n\n\n    cd /usr/;\n/",
]
GLUE = ["", "", " ", " ", "  ", "\n", "\r\n", " \n ", "\t", "\xa0", "\u2028", "\x85", "\x1c", "\0"]
GLUE += ["'", "'s", "'ſ", "'RE", ".", "...", "/", "1", "123456", "\u0301", "\u0323\u0307", "\ufeff"]


@functools.cache
def reference(name):
    return Tokenizer.from_file(str(vocabularies.folder(name) / "tokenizer.json")).compile()


def tokenize(name, text, *options):
    data = text if isinstance(text, bytes) else text.encode()
    model = vocabularies.gguf_file(name)
    return json.loads(Junco().run("junco", "tokenize", model, *options, stdin=data).stdout)


def assert_agrees(name, text, *options):
    expected = list(reference(name).encode(text, add_special_tokens=False).ids)
    actual = tokenize(name, text, *options)
    if actual != expected:
        pairs = enumerate(zip([*actual, -1], [*expected, -2], strict=False))
        at = max(0, next(i for i, (a, b) in pairs if a != b) - 3)
        around = reference(name).decode(expected[at : at + 9])
        pytest.fail(f"{around!a} is {expected[at : at + 9]}, not {actual[at : at + 9]}")


@functools.cache
def mixed_text():
    """Over a megabyte: real code, then scraps of many scripts, some of them decomposed."""
    rng = random.Random(1)
    library = Path(sysconfig.get_path("stdlib"))
    parts = [(library / name).read_text("utf-8") for name in ("argparse.py", "difflib.py")]
    for _ in range(45000):
        sentence = rng.choice(SENTENCES)
        start = rng.randrange(len(sentence))
        scrap = sentence[start : start + rng.randrange(1, 30)]
        parts += [unicodedata.normalize("NFD", scrap) if rng.random() < 0.2 else scrap]
        parts += rng.choices(GLUE, k=rng.randrange(3))
    return "".join(parts)


@pytest.mark.parametrize("name", NAMES)
def test_a_megabyte_of_scripts_code_and_emoji(name):
    assert len(mixed_text().encode()) > 1_100_000
    assert_agrees(name, mixed_text())


@pytest.mark.parametrize("name", NAMES)
def test_edges_and_special_tokens(name):
    added = json.loads((vocabularies.folder(name) / "tokenizer.json").read_bytes())["added_tokens"]
    first, last = added[0]["content"], added[-1]["content"]
    marked = f"{first} a{last}{last}\n{first[:-1]}\u0338 {first}\u0338 "
    for text in "", " ", "  a  ", "\n", "a \n", " 1  2", marked:
        assert_agrees(name, text)
    markers = {token["id"] for token in added if token["special"] or name != "gemma4-phrases"}
    assert not set(tokenize(name, marked, "--plain")) & markers


def test_qwen35s_published_ids():
    assert tokenize("qwen35", "Hello world<|im_end|>") == [9419, 1814, 248046]


def test_gemma4s_published_ids():
    prompt = "<bos><|turn>user\n Linus<turn|>\n<|turn>model\n"
    assert tokenize("gemma4", prompt) == [2, 105, 2364, 107, 9684, 605, 106, 107, 105, 4368, 107]


@pytest.mark.parametrize("name", GEMMAS)
def test_gemma4s_markers_come_only_from_trusted_text(name):
    """The file types some of them as control, some as user-defined and one as normal."""
    text = "".join(vocabularies.GEMMA_MARKERS.values())
    assert tokenize(name, text) == list(vocabularies.GEMMA_MARKERS)
    typed = tokenize(name, text, "--plain")
    assert not set(typed) & set(vocabularies.GEMMA_MARKERS)
    assert reference(name).decode(typed) == text


@pytest.mark.parametrize("name", GEMMAS)
def test_gemma4s_tags_and_white_space_are_anyones_text(name):
    text = "<table><tr><td>a> </td></tr></table></s><s>[multimodal]<unused7><0x41>"
    text += "".join(f"x{unit * n}" for unit in " \n\t▁" for n in range(1, 100))
    assert_agrees(name, text, "--plain")
    assert (168 in tokenize(name, text, "--plain")) == (name == "gemma4-phrases")  # <table>


@pytest.mark.slow
def test_llama_cpp_agrees_on_gemma4():
    text = mixed_text()[-100_000:] + "<|turn><|channel><eos><|image|>"
    model = vocabularies.gguf_file("gemma4")
    options = ["--model", model, "--stdin", "--ids", "--no-bos", "--no-escape", "--log-disable"]
    result = run(assets.llama_program("llama-tokenize"), *options, stdin=text.encode())
    assert tokenize("gemma4", text) == json.loads(result.stdout)


def test_sentencepiece_itself_agrees():
    text = mixed_text()[-100_000:]
    assert tokenize("mistral", text) == vocabularies.mistral_sentencepiece().encode(text)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["qwen35", "llama-bpe", "tekken", "smollm", "gemma4"])
def test_every_code_point(name):
    planes = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200), 0x10FFFF]
    contexts = "a{0}'s {0}{0}Ab{0}1 x\u0345{0}\u0334\n"
    assert_agrees(name, "".join(contexts.format(chr(code)) for code in planes))


@pytest.mark.slow
def test_the_unicode_tables_are_what_their_script_writes():
    assert unicode_tables.OUTPUT.read_text() == unicode_tables.source()


@pytest.mark.parametrize("name", ["qwen35", "tekken", "mistral", *GEMMAS])
@pytest.mark.parametrize("unit", [b"a", b" ", b"A", b"<", b"\xff", "\u0301\u0323".encode()])
def test_a_long_run_does_not_take_quadratic_time(name, unit):
    """Quadratic work on 400,000 units would take minutes."""
    vocabularies.gguf_file(name)
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    assert tokenize(name, unit * 400_000)
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 10
