"""Files as people save them give the results of clean ones, or a message that names the cause."""

import json

import pytest

from engines import Junco, run
from serving import CHAT, served

junco = Junco()
WORDS = "Héllo, café\n\n🐦 second line\n\n"
CHOICE = {"properties": {"café": {"enum": ["é", "鳥"]}}, "required": ["café"]}
CONTENTS = {
    "-f": WORDS,
    "--schema": json.dumps({"type": "object"} | CHOICE, indent=2, ensure_ascii=False),
    "--tools": json.dumps([{"name": "look", "parameters": CHOICE}], indent=2, ensure_ascii=False),
}
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be"]


def from_windows(text, encoding="utf-8", mark="\ufeff"):
    return (mark + text.replace("\n", "\r\n")).encode(encoding)


@pytest.fixture(scope="module")
def model(driver, tmp_path_factory):
    path = tmp_path_factory.mktemp("mes modèles") / "tiny é.gguf"
    run(driver("write_tiny_model"), "qwen35", "tools", path)
    return path


def outcome(model, *options):
    common = ["--no-think", "--seed", 1, "-n", 80, "--top-logits", 1, "--threads", 1]
    reply = junco.json("run", model, *common, *options)
    return reply["prompt_tokens"], reply["tokens"], reply["top_logits"]


def given(option, path):
    return [option, path] if option == "-f" else ["-p", "Hi", option, path]


@pytest.mark.parametrize("option", CONTENTS)
def test_a_file_in_any_unicode_encoding_is_read_as_a_clean_one(model, tmp_path, option):
    clean, saved = tmp_path / "clean", tmp_path / "à lire (copie 2).txt"
    clean.write_bytes(CONTENTS[option].encode())
    expected = outcome(model, *given(option, clean))
    for encoding in ENCODINGS:
        for mark in "", "\ufeff":
            saved.write_bytes(from_windows(CONTENTS[option], encoding, mark))
            assert outcome(model, *given(option, saved)) == expected, (encoding, mark)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-32"])
@pytest.mark.parametrize("option", CONTENTS)
def test_another_encoding_is_named_as_the_cause(cli, model, tmp_path, option, encoding):
    (tmp_path / "old").write_bytes(CONTENTS[option].encode(encoding, "replace"))
    assert b"UTF-8" in run(cli, "run", model, *given(option, tmp_path / "old"), status=1).stderr


def through_the_shell(tmp_path, data):
    (tmp_path / "words").write_bytes(data)
    return run("sh", "-c", 'printf %s "$(cat words)"', cwd=tmp_path).stdout.decode()


def test_a_file_that_the_shell_puts_in_an_argument_is_read_as_a_clean_one(model, tmp_path):
    tools = tmp_path / "tools.json"
    tools.write_bytes(CONTENTS["--tools"].encode())

    def chat(name, data):
        words = through_the_shell(tmp_path, data)
        common = ["--session", tmp_path / name, "--system", words, "--tools", tools]
        first = outcome(model, *common, "-p", words)
        return first, outcome(model, *common, "--tool-result", words)

    assert chat("ma séance", from_windows(WORDS)) == chat("clean", WORDS.encode())


def test_a_raw_prompt_in_an_argument_keeps_every_byte(model):
    reply = junco.json("run", model, "--raw", "-n", 1, "-p", "\ufeffa\r\n\r")
    assert reply["prompt_tokens"] == 7


def test_the_server_takes_a_byte_order_mark_and_names_utf16(cli, model):
    request = {"messages": [{"role": "user", "content": "Café"}], "seed": 1, "max_tokens": 8}
    body = json.dumps(request, indent=2, ensure_ascii=False)
    with served(cli, model) as server:
        expected = server.ask(CHAT, body.encode()).json["choices"]
        assert server.ask(CHAT, from_windows(body)).json["choices"] == expected
        for encoding in ENCODINGS[1:]:
            for mark in "", "\ufeff":
                refusal = server.ask(CHAT, from_windows(body, encoding, mark))
                assert refusal.status == 400
                assert "UTF-16; send it as UTF-8" in refusal.json["error"]["message"]
