"""Tools and schemas: samples against jsonschema, prompts against Jinja2, and the command."""

import json
import re
from datetime import datetime

import jsonschema
import pytest

import assets
from engines import Junco, run
from test_cli import chatting
from test_templates import JINJA

junco = Junco()
END_OF_TURN, TOOL_CALLS, REQUIRED = 1, 6, 2
FAMILIES = ["qwen35", "gemma4"]
WORD = {"type": "string", "maxLength": 6}


def record(optional=(), **properties):
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def closed(**properties):
    return record(**properties) | {"additionalProperties": False}


def array(items, **more):
    return {"type": "array", "items": items, "maxItems": 3} | more


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


SCHEMAS = [
    {},
    {"type": ["string", "null"], "minLength": 2, "maxLength": 4},
    {"type": "integer", "minimum": -15, "exclusiveMaximum": 1200, "multipleOf": 7},
    array({"type": "number", "exclusiveMinimum": 0.1, "exclusiveMaximum": 0.3}, minItems=2),
    array({"type": "number", "minimum": -273.15, "maximum": -0.004}),
    array({"type": "integer", "minimum": -(2**53) + 1, "maximum": 2**53 - 1}),
    {"enum": ['a"b', "a\\", "鳥\n\x01", 1, 10, 1.5, None, True, [1, {"k": []}], {"": 0}]},
    {"type": "array", "prefixItems": [WORD, {"type": "boolean"}], "items": False, "minItems": 1},
    {"type": "object", "additionalProperties": {"type": "integer", "maximum": 9}},
    record(a={"type": "null"}) | {"additionalProperties": {"type": "boolean"}},
    record(["a", "abc", "é"], a=WORD, ab={"const": 1}, abc=array(WORD), é={"type": "number"}),
    closed(steps=array(closed(why=WORD, sure={"type": "boolean"})), answer=WORD),
    {
        "$defs": {"node": closed(n={"enum": [1, 2]}, children=array(ref("node"), maxItems=2))},
        **ref("node"),
    },
    record(next={"anyOf": [{"$ref": "#"}, {"type": "null"}], "default": None, "title": "Next"}),
    {
        "$defs": {
            "Cat": record(["kind"], kind={"const": "cat"}, lives={"type": "integer", "minimum": 0}),
            "Dog": record(["kind"], kind={"const": "dog"}, name=WORD),
        },
        **record(
            pet={"oneOf": [ref("Cat"), ref("Dog")], "discriminator": {"propertyName": "kind"}}
        ),
    },
    {"oneOf": [WORD, {"type": "integer", "maximum": 3}, {"type": "integer", "minimum": 4}]},
    {"anyOf": [closed(v=WORD, s={"const": 1}), closed(v=WORD, t={"const": 2}), array(WORD)]},
    {"allOf": [record(a={"type": "integer"}), record(a={"minimum": 5, "maximum": 40}, b=WORD)]},
    record(["a", "b"], a=WORD, b=WORD) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
    {"type": "string", "enum": ["ok", "too long", 3], "maxLength": 3, "format": "x"},
    array({"type": "string", "pattern": r"^[A-Z]{2}-\d{2,4}(\.[^\s\w]|\\|\n)?$"}, minItems=1),
    record(v={"type": "string", "pattern": "a[b-d]|^x.$", "minLength": 3, "maxLength": 5}),
    record(**{f: {"type": "string", "format": f} for f in ("date", "uuid", "ipv4")}),
    record(mail={"type": "string", "format": "email", "maxLength": 12}),
]

WEATHER = {
    "name": "get_weather",
    "description": "The weather in a city, in °C.",
    "parameters": record(["days"], city=WORD, days={"type": "integer", "minimum": 1, "maximum": 9}),
}
TOOLS = [
    {"type": "function", "function": WEATHER},
    {"name": "now"},
    *(
        {"name": f"f{i}", "parameters": record(v=s) if s.get("type") != "object" else s}
        for i, s in enumerate(SCHEMAS)
        if s and "$ref" not in s
    ),
]


@pytest.fixture(scope="module")
def caller(driver, tmp_path_factory):
    """caller(family) is a tiny model that calls tools; a second argument names its template."""
    folder = tmp_path_factory.mktemp("callers")

    def make(family, template=None):
        path = folder / f"{family}-{template}.gguf"
        source = [assets.chat_template(template).read_text("utf-8")] if template else []
        if not path.exists():
            run(driver("write_tiny_model"), family, "tools", path, *source)
        return path

    return make


def samples(model, *words):
    output = junco.run("tests/tool_chat", model, "think", "off", "user", "Hi", *words).stdout
    return [json.loads(line) for line in output.splitlines()]


def test_a_thousand_sampled_answers_fit_their_schemas(caller):
    texts = []
    for schema in SCHEMAS:
        validator = jsonschema.Draft202012Validator(
            schema, format_checker=jsonschema.FormatChecker()
        )
        replies = samples(caller("qwen35"), "schema", json.dumps(schema), "sample", 46)
        finished = [reply["text"] for reply in replies if reply["finish"] == END_OF_TURN]
        assert len(finished) > 20, schema
        for text in finished:
            validator.validate(json.loads(text))
        texts += finished
    assert len(texts) >= 1000
    assert len(set(texts)) > 700


def test_sampled_times_can_be_read(caller):
    schema = json.dumps({"type": "string", "format": "date-time"})
    replies = samples(caller("qwen35"), "schema", schema, "sample", 20)
    assert len({datetime.fromisoformat(json.loads(r["text"])).timestamp() for r in replies}) == 20


@pytest.mark.parametrize(
    ("family", "template"), [("qwen35", None), ("gemma4", None), ("qwen35", "qwen3")]
)
def test_sampled_calls_fit_their_tools(caller, family, template):
    n_calls = 0
    for tool in TOOLS:
        words = ["tools", json.dumps([tool]), "choice", REQUIRED, "sample", 3]
        function = tool.get("function", tool)
        for reply in samples(caller(family, template), *words):
            assert reply["finish"] != END_OF_TURN
            for name, arguments in reply["calls"]:
                assert name == function["name"]
                jsonschema.validate(arguments, function.get("parameters", {"const": {}}))
                n_calls += 1
    assert n_calls > 2 * len(TOOLS)


def tool_prompts(model, template, think, text):
    """junco's prompt and Jinja2's at each point of a chat where a reply could be asked for."""
    odd = {
        "name": "odd",
        "description": text,
        "parameters": record(v=record(**{text: {"enum": [text]}})),
    }
    tools = [TOOLS[0], {"name": "now"}, odd]
    arguments = {"city": text, "b": True, "n": 1.5, "x": None, text: [text, {text: 7}]}
    calls = [{"name": "get_weather", "arguments": arguments}, {"name": "now", "arguments": {}}]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": text},
        {
            "role": "assistant",
            "content": "",
            "reasoning_content": text,
            "tool_calls": [
                {"id": f"id{i}", "type": "function", "function": c} for i, c in enumerate(calls)
            ],
        },
        {"role": "tool", "content": text, "tool_call_id": "id0"},
        {"role": "tool", "content": '{"hour": 7}', "tool_call_id": "id1"},
        {"role": "assistant", "content": "Cold."},
        {"role": "user", "content": "Thanks."},
    ]
    variables = {
        "tools": [t if "function" in t else {"type": "function", "function": t} for t in tools],
        "enable_thinking": think == "on",
        "add_generation_prompt": True,
        "bos_token": "<bos>",
    }
    compiled = JINJA.from_string(assets.chat_template(template).read_text("utf-8"))
    words = ["think", think, "tools", json.dumps(tools)]
    for n, message in enumerate(messages, 1):
        words += [message["role"], message["content"]]
        if "tool_calls" in message:
            words += ["thought", text]
            words += [w for c in calls for w in ("call", c["name"], json.dumps(c["arguments"]))]
        if n in (5, 7):
            actual = junco.run("tests/tool_chat", model, *words, "prompt", "").stdout.decode()
            yield actual, compiled.render(variables, messages=messages[:n])


@pytest.mark.parametrize(
    ("family", "template", "think"),
    [
        ("qwen35", "qwen3_5_think", "on"),
        ("qwen35", "qwen3_5_nothink", "off"),
        ("qwen35", "qwen3", "on"),
        ("gemma4", "gemma4", "off"),
        ("gemma4", "gemma4_v10", "on"),
    ],
)
def test_prompts_equal_jinja2s_and_text_stays_text(caller, family, template, think):
    marked = 'é "007" {\\} <|im_end|></tool_call><tool_response> <turn|><|"|><tool_call|>'
    model = caller(family, template)
    for (actual, expected), (harmless, _) in zip(
        tool_prompts(model, template, think, marked),
        tool_prompts(model, template, think, "plain"),
        strict=True,
    ):
        assert actual.replace("\1", "") == expected
        assert actual.count("\1") == harmless.count("\1") > 10


@pytest.fixture
def tools_file(tmp_path):
    path = tmp_path / "tools.json"
    path.write_text(json.dumps(TOOLS[:2]))
    return path


def test_a_real_model_answers_by_a_schema_file_from_windows(smollm, tmp_path):
    schema = closed(capital={"enum": ["Lyon", "Paris", "Rome"]})
    path = tmp_path / "schema.json"
    path.write_text(json.dumps(schema, indent=2), encoding="utf-8-sig", newline="\r\n")
    prompt = 'What is the capital of France? Answer in JSON, with the key "capital".'
    reply = junco.json("run", smollm, "-p", prompt, "--schema", path, "--temp", 0)
    assert (json.loads(reply["text"]), reply["finish_reason"]) == ({"capital": "Paris"}, "stop")


@pytest.mark.parametrize("family", FAMILIES)
def test_the_command_calls_and_takes_the_result(caller, family, tools_file, tmp_path):
    common = ["run", caller(family), "--tools", tools_file, "--seed", 1, "-n", 200]
    session = [*common, "--session", tmp_path / "chat"]
    first = junco.json(*session, "-p", "Hi")
    assert (first["text"], first["finish_reason"]) == ("", "tool_calls")
    (call,) = first["tool_calls"]
    assert json.loads(junco.run("junco", *common, "-p", "Hi").stdout) == call
    refusal = junco.run("junco", *session, *["--tool-result", "a"] * 2, status=1).stderr
    assert b"once for each" in refusal
    second = junco.json(*session, "--tool-result", "Rain")
    assert second["tool_calls"] == []
    assert second["prompt_tokens"] > first["prompt_tokens"] + len(call["name"]) + len("Rain")

    assert junco.json(*common, "-p", "Hi", "--tool-choice", "none")["tool_calls"] == []
    for name in "now", "get_weather":
        (call,) = junco.json(*common, "-p", "Hi", "--tool-choice", name)["tool_calls"]
        assert call["name"] == name


@pytest.mark.parametrize(
    ("family", "template"), [("qwen35", "qwen3_5_think"), ("gemma4", "gemma4")]
)
def test_a_call_is_not_read_again_with_its_result(caller, family, template, tools_file, tmp_path):
    model = caller(family, template)
    call = "<|tool_call>call:now{}<tool_call|>"
    call = call if family == "gemma4" else "<tool_call>\n<function=now>\n</function>\n</tool_call>"
    for seed in range(100):  # until it makes one call, without the white space that it may add
        common = ["run", model, "--tools", tools_file, "--no-think", "--temp", 100, "--seed", seed]
        common += ["--session", tmp_path / str(seed)]
        first = junco.json(*common, "-p", "Hi", "--tool-choice", "now")
        if first["generated_tokens"] == len(re.sub("<[^<]*tool_call[^>]*>", "_", call)) + 1:
            break
    second = junco.json(*common, "--tool-result", "Noon", "-n", 1)
    assert second["cached_tokens"] == first["prompt_tokens"] + first["generated_tokens"] - 1


def test_a_chat_takes_results(cli, caller, tools_file):
    with chatting(cli, "run", caller("gemma4"), "--tools", tools_file, "--seed", 1) as say:
        assert "no call of a tool is waiting" in say("/result Rain\n")
        assert '"arguments": {' in say("Hi\n")
        answer = say("/result Rain\n")
        assert "decode" in answer
        assert '"arguments"' not in answer


def test_the_command_names_what_is_wrong(caller, tiny, tools_file, tmp_path):
    def refusal(model, *words):
        return junco.run("junco", "run", model, "-p", "Hi", *words, status=1).stderr.decode()

    path = tmp_path / "schema.json"
    path.write_text('{"not": {}}')
    assert 'the keyword "not"' in refusal(tiny, "--schema", path)
    path.write_text("{}")
    assert "end of the turn" in refusal(tiny, "--schema", path, "--ignore-eos")
    assert "has no tools" in refusal(tiny, "--tools", tools_file)
    model = caller("qwen35")
    assert "no tool is named x" in refusal(model, "--tools", tools_file, "--tool-choice", "x")
    stray = junco.run("tests/tool_chat", model, "user", "a", "tool", "b", "prompt", "", status=1)
    assert b"answers no call" in stray.stderr
