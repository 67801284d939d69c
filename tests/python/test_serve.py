"""`junco serve` through OpenAI's client, on tiny models with random weights."""

import base64
import json
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import openai
import pytest
from PIL import Image

import test_media_files as files
from engines import Junco, run
from serving import CHAT, COMPLETION, received, served

junco = Junco()


def user(content):
    return {"role": "user", "content": content}


def image(data, **more):
    url = "data:image/png;base64," + base64.b64encode(data).decode()
    return {"type": "image_url", "image_url": {"url": url, **more}}


def audio(data):
    encoded = base64.b64encode(data).decode()
    return {"type": "input_audio", "input_audio": {"data": encoded, "format": "wav"}}


def calling(*ids):
    function = {"name": "weather", "arguments": '{"city": "Oslo", "wet": true}'}
    calls = [{"id": one, "type": "function", "function": function} for one in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id, content="sunny"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


CITIES = ["Oslo", 'a "b" \\ {c}', "007"]
SCHEMA = {
    "type": "object",
    "properties": {"wet": {"type": "boolean"}, "city": {"type": "string", "enum": CITIES}},
    "required": ["wet", "city"],
    "additionalProperties": False,
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "report", "schema": SCHEMA}}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": SCHEMA}}
    for name in ("weather", "tides")
]
HELLO = {"messages": [user("Hello")], "max_tokens": 1}
# With this context, a reply of that kind takes many minutes.
HUGE = ["--ctx", 500_000]
ENDLESS = {"messages": [user("Go on")], "ignore_eos": True}
SEEDS = [
    HELLO | {"stop": ["a"], "seed": 1, "top_k": 2, "top_p": 0.5, "n": 1, "stream": True},
    HELLO | {"reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": False}},
    HELLO | {"response_format": FORMAT, "stream_options": {"include_usage": True}},
    {"messages": [calling("a", "b"), result("b"), result("a")], "tools": TOOLS},
    HELLO | {"tools": TOOLS, "tool_choice": TOOLS[0], "parallel_tool_calls": False},
    {
        "messages": [
            user([image(b"abcd", detail="low"), audio(b"ab"), {"type": "text", "text": ""}])
        ]
    },
    {"prompt": [[1, 2]], "echo": False},
]


@pytest.fixture(scope="module")
def gemma(driver, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gemma")
    for kind in "gemma4", "mmproj":
        run(driver("write_tiny_model"), kind, "quantised", folder / f"{kind}.gguf")
    return folder / "gemma4.gguf"


@pytest.fixture(scope="module")
def qwen_server(cli, tiny):
    with served(cli, tiny, "--ctx", 4096, "--max-body", "1M") as server:
        yield server


@pytest.fixture(scope="module")
def gemma_server(cli, gemma):
    with served(cli, gemma, "--ctx", 4096, "--image-tokens", 140) as server:
        yield server


@pytest.fixture(params=["qwen_server", "gemma_server"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module", params=["qwen35", "gemma4"])
def caller(request, cli, driver, tmp_path_factory):
    """The server of a model whose template has tools."""
    path = tmp_path_factory.mktemp("tools") / "model.gguf"
    run(driver("write_tiny_model"), request.param, "tools", path)
    with served(cli, path) as server:
        yield server


def chat(server, messages, **more):
    steady = {"model": "any", "seed": 1, "max_tokens": 16, "reasoning_effort": "none"}
    return server.client.chat.completions.create(messages=messages, **steady | more)


def said(server, messages, **more):
    return chat(server, messages, **more).choices[0].message.content


def joined(chunks, name):
    return "".join(getattr(c.choices[0].delta, name, None) or "" for c in chunks if c.choices)


def assert_refused(response, status, words):
    assert response.status == status, response.json
    assert set(response.json["error"]) == {"message", "type", "param", "code"}
    assert words in response.json["error"]["message"]


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({"temperature": 0}, "--temp 0"),
        ({"temperature": 3, "top_k": 0, "top_p": 0.5}, "--temp 3 --top-k 0 --top-p 0.5"),
        ({"min_p": 0.9, "repetition_penalty": 9}, "--min-p 0.9 --repeat-penalty 9"),
        ({"presence_penalty": -2}, "--presence-penalty -2"),
        ({"frequency_penalty": -2}, "--frequency-penalty -2"),
    ],
)
def test_a_chat_gets_the_answer_of_the_command(qwen_server, tiny, fields, flags):
    common = ["--system", "Be brief", "-p", "Héllo", "--seed", 1, "-n", 16, "--no-think"]
    expected = junco.json("run", tiny, *common, *flags.split())
    messages = [{"role": "developer", "content": "Be brief"}, user("Héllo")]
    reply = chat(qwen_server, messages, extra_body=fields)
    assert reply.choices[0].message.content == expected["text"] != ""
    assert reply.choices[0].finish_reason == expected["finish_reason"]
    assert reply.usage.prompt_tokens == expected["prompt_tokens"]
    assert reply.usage.completion_tokens == expected["generated_tokens"]
    assert [reply.model] == [model.id for model in qwen_server.client.models.list()] == [tiny.name]
    assert qwen_server.client.models.retrieve(tiny.name).id == tiny.name


def test_the_usage_counts_drafts(qwen_server):
    reply = chat(qwen_server, [user("12" * 20)], temperature=0, max_tokens=60)
    details = reply.usage.completion_tokens_details
    assert 0 < details.accepted_tokens <= details.drafted_tokens


def test_a_stream_has_the_same_answer_and_usage(either):
    whole = chat(either, [user("Hi")])
    chunks = list(chat(either, [user("Hi")], stream=True, stream_options={"include_usage": True}))
    assert joined(chunks, "content") == whole.choices[0].message.content != ""
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == whole.choices[0].finish_reason
    assert chunks[-1].usage.total_tokens == whole.usage.total_tokens
    assert len({chunk.id for chunk in chunks} | {whole.id}) == 2


def test_reasoning_comes_apart(qwen_server, tiny):
    expected = junco.json("run", tiny, "-p", "Hi", "--seed", 1, "-n", 16, "--think")
    message = chat(qwen_server, [user("Hi")], reasoning_effort="high").choices[0].message
    assert message.reasoning_content == expected["thought"] != ""
    assert message.content == expected["text"]
    switch = {"chat_template_kwargs": {"enable_thinking": True}}
    chunks = list(chat(qwen_server, [user("Hi")], stream=True, extra_body=switch))
    assert joined(chunks, "reasoning_content") == expected["thought"]


def test_a_stop_string_ends_the_answer(qwen_server):
    whole = said(qwen_server, [user("Hi")], max_tokens=60)
    stop = re.findall("[!-~]", whole)[2]
    choice = chat(qwen_server, [user("Hi")], max_tokens=60, stop=stop).choices[0]
    assert (choice.message.content, choice.finish_reason) == (whole.split(stop)[0], "stop")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_completion_continues_text_or_tokens(qwen_server, tiny):
    expected = junco.json("run", tiny, "--raw", "-p", "Once", "--seed", 1, "-n", 16)["text"]
    complete = qwen_server.client.completions.create
    for prompt in "Once", ["Once"], list(b"Once"):
        assert complete(model="any", prompt=prompt, seed=1).choices[0].text == expected
    chunks = complete(model="any", prompt="Once", seed=1, stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == expected


def assert_fits_the_schema(text):
    jsonschema.validate(json.loads(text), SCHEMA)


def test_json_output(either):
    assert_fits_the_schema(said(either, [user("Hi")], response_format=FORMAT, max_tokens=300))
    start = said(either, [user("Hi")], response_format={"type": "json_object"})
    assert re.match(r'\s*\{\s*["}]', start)


def test_tools_are_called_and_answered(caller):
    messages = [user("Is it wet?")]
    asked = {"tools": TOOLS, "max_tokens": 400, "parallel_tool_calls": False}
    choice = chat(caller, messages, tool_choice="required", **asked).choices[0]
    (call,) = choice.message.tool_calls
    assert choice.finish_reason == "tool_calls"
    assert_fits_the_schema(call.function.arguments)
    for name in "weather", "tides":
        named = {"type": "function", "function": {"name": name}}
        chunks = chat(caller, messages, tool_choice=named, stream=True, **asked)
        (piece,) = [one for c in chunks for one in c.choices[0].delta.tool_calls or []]
        assert (piece.index, piece.function.name) == (0, name)
        assert_fits_the_schema(piece.function.arguments)
    messages.append(choice.message)
    short, long = (
        chat(caller, [*messages, result(call.id, words)], tools=TOOLS, tool_choice="none")
        for words in ("y", "y" * 11)
    )
    assert long.usage.prompt_tokens == short.usage.prompt_tokens + 10
    assert long.choices[0].message.tool_calls is None


def test_an_undeclared_tool_cannot_be_required(caller):
    named = {"type": "function", "function": {"name": "winds"}}
    assert_refused(caller.ask(CHAT, HELLO | {"tools": TOOLS, "tool_choice": named}), 400, "winds")


def test_results_find_their_calls_by_id(caller):
    def reply(*results):
        messages = [user("Twice"), calling("a", "b"), *results]
        return chat(caller, messages, tools=TOOLS, tool_choice="none").usage

    def n_cached(*results):
        reply(result("a", "x" * 600), result("b", "y" * 600))
        return reply(*results).prompt_tokens_details.cached_tokens

    same = n_cached(result("b", "y" * 600), result("a", "x" * 600))
    assert same > n_cached(result("a", "y" * 600), result("b", "x" * 600)) + 1000


def test_images_and_audio_reach_the_model(gemma_server, gemma, tmp_path):
    sound = files.wav((files.sound(16000, 1) * 32767).astype("<i2").tobytes())
    (tmp_path / "a.png").write_bytes(files.PNG)
    (tmp_path / "a.wav").write_bytes(sound)
    media = ["--image", tmp_path / "a.png", "--audio", tmp_path / "a.wav", "--image-tokens", 70]
    expected = junco.json("run", gemma, *media, "-p", "What?", "--seed", 1, "-n", 16, "--no-think")
    rest = [audio(sound), {"type": "text", "text": "What?"}]
    messages = [user([image(files.PNG, detail="low"), *rest])]
    reply = chat(gemma_server, messages)
    assert reply.choices[0].message.content == expected["text"]
    assert reply.usage.prompt_tokens == expected["prompt_tokens"]
    later = chat(gemma_server, [*messages, reply.choices[0].message, user("And?")])
    assert later.usage.prompt_tokens_details.cached_tokens > expected["image_tokens"]
    finer = chat(gemma_server, [user([image(files.PNG), *rest])])
    assert finer.usage.prompt_tokens > reply.usage.prompt_tokens + 40


@pytest.mark.parametrize(
    ("part", "words"),
    [
        (image(files.PNG[:-40]), "an image in messages[0] is damaged"),
        (image(b"GIF89a"), "a GIF image"),
        (image(b""), "is empty"),
        (audio(b"hello"), "a clip in messages[0] is not WAV"),
        ({"type": "input_audio", "input_audio": {"data": "a?b="}}, "not valid base64"),
    ],
)
def test_bad_media_are_refused(gemma_server, part, words):
    assert_refused(gemma_server.ask(CHAT, {"messages": [user([part])]}), 400, words)


def test_no_url_or_path_is_opened(gemma_server, server, tmp_path):
    (tmp_path / "a.png").write_bytes(files.PNG)
    for url in f"{server.url}/a.png", f"file://{tmp_path}/a.png", f"{tmp_path}/a.png":
        part = {"type": "image_url", "image_url": {"url": url}}
        assert_refused(gemma_server.ask(CHAT, {"messages": [user([part])]}), 400, "opens no URL")
    assert not server.requests


def test_chats_take_turns_and_keep_their_caches(cli, tiny):
    system = {"role": "system", "content": "Rules. " * 20}
    with served(cli, tiny, "--chats", 3) as server:
        histories = {name: [system] for name in "abcd"}
        n_known = dict.fromkeys(histories, 0)

        def is_kept(name):
            histories[name].append(user(name * 100))
            reply = chat(server, histories[name], max_tokens=4)
            histories[name].append(reply.choices[0].message)
            n_cached = reply.usage.prompt_tokens_details.cached_tokens
            n_before, n_known[name] = n_known[name], reply.usage.prompt_tokens
            assert n_cached >= 140 or n_before == 0
            return n_before > 0 and n_cached > n_before - 30

        assert [is_kept(name) for name in "abcabccba"] == [False] * 3 + [True] * 6
        assert [is_kept(name) for name in "dabc"] == [False, True, True, False]


def test_sixteen_clients_get_what_they_would_alone(cli, tiny):
    def body(i):
        messages = [{"role": "system", "content": "Rules"}, user(f"I am {i}. " * (i + 1))]
        return {"messages": messages, "seed": i, "max_tokens": 10, "reasoning_effort": "none"}

    with served(cli, tiny, "--chats", 1) as alone:
        expected = [said(alone, **body(i)) for i in range(16)]
    assert len(set(expected)) == 16

    def visit(i):
        if i % 4 == 3:
            connection = server.send(CHAT, ENDLESS | {"stream": i % 8 == 3})
            time.sleep(random.Random(i).random() / 10)
            return connection.close()
        while True:
            try:
                if i % 2:
                    return joined(chat(server, stream=True, **body(i)), "content")
                return said(server, **body(i))
            except openai.RateLimitError as error:
                refusals.append(error.code)
                time.sleep(0.01)

    refusals = []
    with served(cli, tiny, *HUGE, "--queue", 6, "--chats", 3) as server:
        blocker = server.send(CHAT, ENDLESS)
        server.await_jobs(1, 0)
        with ThreadPoolExecutor(16) as pool:
            answers = pool.map(visit, range(16))
            deadline = time.monotonic() + 60
            while not refusals and time.monotonic() < deadline:
                time.sleep(0.005)
            blocker.close()
            assert list(answers) == [None if i % 4 == 3 else expected[i] for i in range(16)]
        assert set(refusals) == {"server_busy"}
        server.await_jobs(0, 0)


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_cancels(cli, tiny, stream):
    with served(cli, tiny, *HUGE, "--queue", 1, "--chunk", 16) as server:
        reading = server.send(CHAT, {"messages": [user("x" * 400_000)], "stream": stream})
        server.await_jobs(1, 0)
        waiting = server.send(CHAT, ENDLESS | {"stream": stream})
        server.await_jobs(1, 1)
        full = server.ask(CHAT, HELLO)
        assert_refused(full, 429, "queue of 1 is full")
        assert full.getheader("Retry-After") == "1"
        waiting.close()
        server.await_jobs(1, 0)
        reading.close()
        assert re.search(r"prompt 4000\d\d .* decode 0 tokens.* cancelled", server.next_line())

        decoding = server.send(CHAT, ENDLESS | {"stream": stream})
        if stream:  # pieces arrive while the reply is still running
            with decoding.getresponse() as response:
                assert [response.readline()[:5] for _ in range(6)] == [b"data:", b"\n"] * 3
        server.await_jobs(1, 0)
        decoding.close()
        assert re.search(r"prompt \d\d tokens.* cancelled", server.next_line())
        assert server.ask(CHAT, HELLO).status == 200
        assert "cancelled" not in server.next_line()


def test_a_signal_tells_every_client_and_stops(cli, tiny):
    with served(cli, tiny, *HUGE) as server:
        stream = chat(server, [user("Go")], max_tokens=None, stream=True, extra_body=ENDLESS)
        waiting = server.send(CHAT, HELLO)
        server.await_jobs(1, 1)
        server.process.send_signal(signal.SIGINT)
        with pytest.raises(openai.APIError, match="shutting down"):
            list(stream)
        assert_refused(received(waiting), 503, "shutting down")
        assert server.process.wait(60) == 0


BAD_BODIES = [
    (b"", "must be a JSON object"),
    (b"[]", "it is an array"),
    (b'{"messages": "\xff"}', "at byte 14"),
    (b'{"n": 1, "n": 2}', "duplicate"),
    (b'{"metadata": ' + b"[" * 64 + b"]" * 64 + b"}", "more than 64 deep"),
    ({"messages": []}, "at least one message"),
    ({"messages": [user("a"), {"role": "robot"}]}, "messages[1] needs system"),
    ({"messages": [user(None)]}, "needs a string as its content"),
    ({"messages": [user("a") | {"name": "Al", "audio": {}}]}, "messages[0].audio"),
    ({"messages": [user([{"type": "file"}])]}, 'the type "file"'),
    ({"messages": [user([image(files.PNG)])]}, "no encoder"),
    ({"messages": [user("a"), result("a")]}, "answers no open call"),
    ({"messages": [user("a"), calling("a", "b"), result("b")]}, '"a" in messages[1] has no result'),
    ({"messages": [user("x" * 5000)]}, "--ctx"),
    ({"messages": [user("x" * 5000)], "stream": True}, "--ctx"),
    (HELLO | {"n": 2}, "n only as 1"),
    (HELLO | {"logprobs": True}, "logprobs"),
    (HELLO | {"logit_bias": {"1": 5}}, "logit_bias"),
    (HELLO | {"functions": []}, '"functions"'),
    (HELLO | {"a" + "é" * 90: 1}, "does not support"),
    (HELLO | {"temperature": "hot"}, "temperature must be a number"),
    (HELLO | {"top_p": 2}, "from 0 to 1"),
    (HELLO | {"max_tokens": -1}, "max_tokens must be"),
    (HELLO | {"stream": 1}, "true or false"),
    (HELLO | {"stop": ["a"] * 65}, "up to 64"),
    (HELLO | {"reasoning_effort": "more"}, "reasoning_effort must be"),
    (HELLO | {"chat_template_kwargs": {"a": 1}}, "only enable_thinking"),
    (HELLO | {"tool_choice": "required"}, "give tools"),
    (HELLO | {"tools": [{"type": "custom"}]}, "tools[0]"),
    (HELLO | {"response_format": {"type": "xml"}}, "response_format must be"),
    (
        HELLO | {"response_format": FORMAT | {"json_schema": {"schema": {"contains": {}}}}},
        "contains",
    ),
    ({"prompt": ["a", "b"]}, "each prompt of a batch"),
    ({"prompt": [10**6]}, "1000000"),
    ({"prompt": "a", "echo": True}, "echo"),
]


@pytest.mark.parametrize(("body", "words"), BAD_BODIES, ids=[words for _, words in BAD_BODIES])
def test_a_bad_request_is_told_why(qwen_server, body, words):
    path = COMPLETION if isinstance(body, dict) and "prompt" in body else CHAT
    assert_refused(qwen_server.ask(path, body), 400, words)


def test_what_asks_for_nothing_is_accepted(qwen_server):
    idle = {
        "n": 1,
        "logprobs": False,
        "logit_bias": {},
        "audio": None,
        "user": "[" * 99,
        "tools": [],
    }
    nested = json.loads("[" * 63 + "]" * 63)
    assert qwen_server.ask(CHAT, HELLO | idle | {"metadata": nested}).status == 200


def test_other_paths_and_methods_are_refused(qwen_server):
    assert_refused(qwen_server.ask("/v1/embeddings", HELLO), 404, "no /v1/embeddings")
    assert_refused(qwen_server.ask("/v1/models/other"), 404, "other")
    assert_refused(qwen_server.ask("/%ff"), 404, "no /?")
    assert_refused(qwen_server.ask(CHAT), 405, "takes POST")


def test_the_size_of_requests_is_bounded(qwen_server):
    largest = json.dumps(HELLO).encode().ljust(1 << 20)
    assert qwen_server.ask(CHAT, largest).status == 200
    assert_refused(qwen_server.ask(CHAT, iter([largest, b" "])), 413, "--max-body")
    unsent = {"Content-Length": str(len(largest) + 1)}
    assert_refused(qwen_server.ask(CHAT, b"", headers=unsent), 413, "--max-body")
    assert_refused(qwen_server.ask(CHAT, HELLO | {"metadata": [0] * 65536}), 413, "JSON values")


def test_waiting_requests_share_their_room(cli, tiny):
    bulky = HELLO | {"metadata": [0] * 40000}
    with served(cli, tiny, *HUGE, "--max-body", "200K") as server:
        running = server.send(CHAT, ENDLESS)
        server.await_jobs(1, 0)
        waiting = server.send(CHAT, bulky)
        server.await_jobs(1, 1)
        assert_refused(server.ask(CHAT, bulky), 429, "other requests take")
        running.close()
        assert received(waiting).status == 200


def test_idle_chats_give_way_within_the_budget(cli, gemma):
    budget = ["--ctx", 16384, "--kv", "f32", "--memory", "100M", "--max-body", "1M"]
    refusal = run(cli, "serve", gemma, "--port", 0, *budget, "--chats", 64, status=1, timeout=60)
    assert re.search(rb"room for \d+ chats of 16384 tokens, not 64", refusal.stderr)

    def show(side):
        picture = image(files.saved(Image.new("1", (side, side)), "PNG"), detail="low")
        return server.ask(CHAT, HELLO | {"messages": [user([picture])]})

    def is_kept():
        usage = chat(server, [user("x" * 8000)], max_tokens=1).usage
        return usage.prompt_tokens_details.cached_tokens > 0

    with served(cli, gemma, *budget, "--chats", 2) as server:
        is_kept()
        side = 1800
        while is_kept():
            side += 200
            assert show(side).status == 200
        assert side > 2000
        assert_refused(show(8000), 503, "--memory")
        assert server.ask(CHAT, HELLO).status == 200


@pytest.mark.parametrize("how", ["flag", "variable"])
def test_the_key_is_required(cli, tiny, how):
    options, env = (
        (["--api-key", "sesame"], {}) if how == "flag" else ([], {"JUNCO_API_KEY": "sesame"})
    )
    with served(cli, tiny, *options, key="sesame", env=env) as server:
        assert said(server, [user("Hi")])
        assert server.ask("/health").status == 200
        assert_refused(server.ask("/v1/models"), 401, "Bearer")
        for wrong in "Bearer sesam", "Bearer sesamE", "Bearer sesamesesame", "Bearer ", "sesame":
            assert_refused(server.ask(CHAT, HELLO, headers={"Authorization": wrong}), 401, "key")


def test_web_pages_are_kept_out(qwen_server):
    page = {"Origin": "https://app.example"}
    for method in "POST", "OPTIONS":
        response = qwen_server.ask(CHAT, HELLO, method, page)
        assert_refused(response, 403, "--allow-origin")
        assert response.getheader("Access-Control-Allow-Origin") is None
    for name in "app.example", "localhost.example:80", "127.0.0.1.example":
        assert_refused(qwen_server.ask(CHAT, HELLO, headers={"Host": name}), 403, "--allow-host")
    for name in "LocalHost:80", "[::1]:80", "127.0.0.1":
        assert qwen_server.ask(CHAT, HELLO, headers={"Host": name}).status == 200


def test_listed_pages_and_names_are_let_in(cli, tiny):
    lists = ["--allow-origin", "http://a.example,http://b.example", "--allow-host", "box.example"]
    with served(cli, tiny, *lists, "--api-key", "k") as server:
        page = {"Origin": "http://b.example", "Host": "box.example:80"}
        wish = {"Access-Control-Request-Headers": "authorization"}
        preflight = server.ask(CHAT, None, "OPTIONS", page | wish)
        assert preflight.getheader("Access-Control-Allow-Headers") == "authorization"
        response = server.ask(CHAT, HELLO, headers=page | {"Authorization": "Bearer k"})
        assert (preflight.status, response.status) == (204, 200)
        assert response.getheader("Access-Control-Allow-Origin") == "http://b.example"
        assert server.ask("/health", headers={"Origin": "http://b.example:81"}).status == 403


def test_it_listens_on_the_loopback_only(qwen_server):
    sockets = Path("/proc/net/tcp").read_text()
    assert re.findall(rf"(\w+):{qwen_server.port:04X} 0+:0+ 0A", sockets) == ["0100007F"]


def test_a_server_that_cannot_start_says_why(cli, tiny, qwen_server, tmp_path):
    def complaint(*options, env=None, status=1):
        command = [cli, "serve", tiny, "--port", 0, *options]
        return run(*command, env=env, status=status, timeout=60).stderr.decode()

    assert "choose another with --port" in complaint("--port", qwen_server.port)
    assert "--host takes an address" in complaint("--host", "1.2.3")
    assert "the key is empty" in complaint(env={"JUNCO_API_KEY": ""})
    assert "at most 1.00 GiB" in complaint("--max-body", "unlimited", status=2)
    for file, package in ("libjansson.so.4", "libjansson4"), ("libmicrohttpd.so.12", "httpd12"):
        (tmp_path / file).write_text("not a library")
        assert package in complaint(env={"LD_LIBRARY_PATH": tmp_path})
