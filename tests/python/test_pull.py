"""Whatever befalls a download, it ends in the right file or in an error that says why."""

import email.utils
import os
import pty
import re
import shutil
import ssl
import threading
import time

import pytest

from engines import run
from model_server import serving, sha256

NAME, PATH = "hf:acme/birds/m.gguf", "/acme/birds/resolve/main/m.gguf"
BEGUN = [".m.gguf.part", ".m.gguf.record"]
WHOLE = [".m.gguf.record", "m.gguf"]
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


@pytest.fixture
def model(tiny, server):
    server.files[PATH] = tiny.read_bytes()
    return server.files[PATH]


def changed(model):
    """A sound file of the same size, with other weights near both of its ends."""
    data = bytearray(model)
    data[len(data) // 4] ^= 1
    data[-1] ^= 1
    return bytes(data)


def drop(exchange):
    exchange.serve(0.4)


def give_up(exchange):
    exchange.answer(404)


def hold(server):
    """Has the next response stop at 40% until the event that this returns is set."""
    release = threading.Event()

    def step(exchange):
        rest = exchange.serve(0.4)
        release.wait(30)
        exchange.wfile.write(rest)

    server.script.append(step)
    return release


def await_bytes(store, size):
    deadline = time.monotonic() + 20
    while [path.stat().st_size for path in store.folder.rglob("*.part")] != [size]:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_connection_dropped_at_40_percent_is_resumed(store, server, model):
    server.script = [drop]
    assert store.pull(NAME) == model
    assert server.sent("Range") == [None, f"bytes={int(len(model) * 0.4)}-"]
    assert server.sent("If-Range")[1]
    assert store.names() == WHOLE


def test_tries_that_get_further_are_not_counted(store, server, model):
    server.script = [lambda e, i=i: e.serve(i / 20) for i in range(1, 20)]
    assert store.pull(NAME) == model


def test_a_range_answered_with_the_whole_file(store, server, model):
    server.script = [drop, lambda e: e.serve(heeds_range=False)]
    assert store.pull(NAME) == model
    assert len(server.requests) == 2


def test_a_range_that_starts_elsewhere_is_not_appended(store, server, model):
    def wrong(e):
        e.headers.replace_header("Range", "bytes=7-")
        e.serve()

    server.script = [drop, wrong]
    assert store.pull(NAME) == model


@pytest.mark.parametrize("manner", ["usual", "ignores If-Range", "no tag", "weak tag", "hash"])
def test_a_file_changed_between_tries_is_never_spliced(store, server, model, manner):
    def headers(e):
        return {
            "no tag": {"ETag": None},
            "weak tag": {"ETag": 'W/"1"'},
            "hash": {"ETag": '"same"', "X-Linked-ETag": f'"{sha256(e.data)}"'},
        }.get(manner)

    def first(e):
        e.serve(0.4, headers=headers(e))
        server.files[PATH] = changed(model)

    server.script = [first]
    server.usually = lambda e: e.serve(heeds_if_range=manner == "usual", headers=headers(e))
    assert store.pull(NAME) == changed(model)


def test_a_file_that_became_shorter_starts_again(store, server, model):
    server.files[PATH] = model * 3
    server.script = [drop, give_up]
    assert "HTTP 404" in store.failure("pull", NAME)
    assert store.states() == {NAME: "unfinished"}
    server.files[PATH] = model
    server.usually = lambda e: e.serve(heeds_if_range=False)
    assert store.pull(NAME) == model


def test_a_beginning_that_was_damaged_on_disk_starts_again(store, server, model):
    server.script = [drop, give_up]
    store.failure("pull", NAME, "--sha256", sha256(model))
    (part,) = store.folder.rglob("*.part")
    part.write_bytes(changed(model)[: part.stat().st_size])
    assert store.pull(NAME) == model  # by the hash that it remembers


def test_a_wrong_hash_leaves_nothing(store, server, model):
    other = sha256(changed(model))
    assert f"{sha256(model)}, not {other}" in store.failure("pull", NAME, "--sha256", other)
    assert b"64 hexadecimal" in store.run("pull", NAME, "--sha256", other[1:], status=2).stderr
    for headers in {"X-Linked-ETag": f'"{other}"'}, {"ETag": f'"{other}"', "X-Repo-Commit": "a"}:
        server.script = [lambda e, headers=headers: e.serve(headers=headers)]
        assert f"{sha256(model)}, not {other}" in store.failure("pull", NAME)
    server.script = [lambda e: e.serve(headers={"X-Linked-ETag": f'"{sha256(model)}"'})]
    assert "the server says" in store.failure("pull", NAME, "--sha256", other)
    assert store.names() == []
    assert store.pull(NAME, "--sha256", sha256(model).upper()) == model
    assert "the stored m.gguf has" in store.failure("pull", NAME, "--sha256", other)
    assert store.names() == WHOLE


def test_a_mirror_that_tells_the_hash_only_to_a_head(store, server, model):
    server.usually = lambda e: e.serve(headers={"ETag": None})
    server.head = {"X-Repo-Commit": "a", "ETag": f'"{sha256(changed(model))}"'}
    assert "has the SHA-256" in store.failure("pull", NAME)
    server.head["ETag"] = f'"{sha256(model)}"'
    server.script = [lambda e: e.serve(0.4, headers={"ETag": None})]
    assert store.pull(NAME) == model
    assert server.sent("Range")[-1]


def test_a_file_that_would_not_fit_is_not_begun(store, server, model):
    server.script = [lambda e: e.serve(headers={"Content-Length": 1 << 55})]
    assert re.search("needs .* more, but .* has only .* free", store.failure("pull", NAME))
    assert store.names() == []


def test_a_write_that_fails_keeps_what_arrived(store, server, model):
    result = run("prlimit", "--fsize=100000", store.cli, "pull", NAME, env=store.env, status=1)
    assert b"make room" in result.stderr
    assert store.names() == BEGUN
    assert store.pull(NAME) == model
    assert server.sent("Range")[-1] == "bytes=100000-"


def test_a_disk_that_fills_keeps_what_arrived(store, server, model):
    mount = ["unshare", "--map-root-user", "--mount"]
    small = 'mount -t tmpfs -o size=256k none "$JUNCO_STORE"'
    store.folder.mkdir()
    if run(*mount, "sh", "-c", small, env=store.env, status=None).returncode:
        pytest.skip("this user may not mount a small file system in a namespace of its own")
    server.script = [lambda e: e.serve(headers={"Content-Length": None})]  # so nothing warns
    script = f"""{small} && ! "$0" pull {NAME} && "$0" list &&
        mount -t tmpfs -o remount,size=64m none "$JUNCO_STORE" && cat "$("$0" pull {NAME})" """
    result = run(*mount, "sh", "-c", script, store.cli, env=store.env)
    assert b"No space left on device; make room" in result.stderr
    listing, _, content = result.stdout.partition(b"\n")
    assert listing.startswith(b"unfinished")
    assert content == model
    assert server.sent("Range")[-1]


@pytest.mark.parametrize("command", [["pull"], ["run", "-p", "a"]])
def test_a_killed_pull_is_resumed(store, server, model, command):
    release, size = hold(server), int(len(model) * 0.4)
    with store.started(*command, NAME) as process:
        await_bytes(store, size)
        process.kill()
        process.communicate(timeout=20)  # which waits for any child too
    release.set()
    assert "m.gguf" not in store.names()
    assert store.states() == {NAME: "unfinished"}
    assert "not whole yet" in store.failure("inspect", NAME)
    assert store.pull(NAME) == model
    assert server.sent("Range") == [None, f"bytes={size}-"]
    assert store.names() == WHOLE


@pytest.mark.parametrize("first_is_killed", [False, True])
def test_two_pulls_at_once_download_each_byte_once(store, server, model, first_is_killed):
    release, size = hold(server), int(len(model) * 0.4)
    with store.started("pull", NAME) as first:
        await_bytes(store, size)
        with store.started("pull", NAME) as second:
            assert b"waiting for another junco" in second.stderr.readline()
            assert store.states() == {NAME: "downloading"}
            assert "another junco is pulling" in store.failure("rm", NAME)
            if first_is_killed:
                first.kill()
                first.wait()
            release.set()
            assert (first.wait(20), second.wait(20)) == (-9 * first_is_killed, 0)
    assert store.pull(NAME) == model
    assert server.sent("Range") == [None] + [f"bytes={size}-"] * first_is_killed


@pytest.mark.parametrize("file", ["m.gguf", "m.litertlm", "download"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n<!DOCTYPE html><html>Please log in</html>", "is an HTML"),
        (POINTER, "is a Git LFS pointer"),
        (b"", "cut off at 0 bytes"),
        (None, "cut off at 50000 bytes"),
    ],
    ids=["page", "pointer", "empty", "cut"],
)
def test_what_is_not_the_model_is_named(store, server, model, file, content, cause):
    server.files[f"/{file}"] = model[:50000] if content is None else content
    server.usually = lambda e: e.serve(headers={"Content-Length": None})
    line = store.failure("pull", f"{server.url}/{file}")
    assert cause in line
    assert ".part" not in line
    assert store.names() == []


def test_more_than_the_stated_size_is_refused(store, server, model):
    server.script = [lambda e: e.serve(headers={"Content-Length": None, "X-Linked-Size": 5000})]
    assert "more than its 5000 bytes" in store.failure("pull", NAME)
    assert store.names() == []


def test_retry_after_is_heeded(store, server, model):
    past = email.utils.formatdate(time.time() - 60, usegmt=True)
    server.script = [
        lambda e: e.answer(429, {"Retry-After": 2}),
        lambda e: e.answer(503, {"Retry-After": past}, b"<html>Busy</html>"),
    ]
    start = time.monotonic()
    assert re.findall(rb"again in (\d+) s", store.run("pull", NAME).stderr) == [b"2", b"0"]
    assert time.monotonic() - start >= 2


@pytest.mark.parametrize(
    ("status", "headers", "cause", "n_requests"),
    [
        (401, {}, "set HF_TOKEN", 1),
        (404, {}, "HTTP 404; check the name", 1),
        (503, {"Retry-After": 0}, "HTTP 503", 7),
        (429, {"Retry-After": 3600}, "a wait of 60 minutes", 1),
        (429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, "asks for a wait", 1),
        (302, {"Location": PATH}, "more than 10 times", 11),
        (302, {}, "not a web address", 1),
        (302, {"Location": "file://TINY"}, "not a web address", 1),
    ],
)
def test_a_refusal_says_why(store, server, tiny, status, headers, cause, n_requests):
    local = str(tiny).replace(" é", "%20%C3%A9")
    headers = {name: str(value).replace("TINY", local) for name, value in headers.items()}
    server.usually = lambda e: e.answer(status, headers)
    assert cause in store.failure("pull", NAME)
    assert len(server.requests) == n_requests
    assert store.names() == []


def test_a_server_that_is_not_there_fails_at_once(store, server):
    server.shutdown()
    server.socket.close()
    assert "check the address and the connection" in store.failure("pull", NAME)
    store.env["HF_ENDPOINT"] = "mirror"
    assert "HF_ENDPOINT" in store.failure("pull", NAME)


def test_the_token_goes_only_to_the_endpoint(store, server, model):
    store.env["HF_TOKEN"] = "hf_secret\r\n"
    with serving() as other:
        other.files["/blob"] = model
        # Tags of 64 digits that are not the hash, and that differ from one request to the next.
        other.script = [lambda e: e.serve(0.4, headers={"ETag": f'"{"1" * 64}"'})]
        other.usually = lambda e: e.serve(headers={"ETag": f'"{"2" * 64}"'})
        away = {"Location": f"{other.url}/blob", "X-Linked-ETag": f'"{sha256(model)}"'}
        server.script = [lambda e: e.answer(307, {"Location": "/renamed"})]
        server.usually = lambda e: e.answer(302, away, b"Found")
        (file,) = store.json("pull", NAME)["models"][0]["files"]
    assert (file["sha256"], file["was_compared"]) == (sha256(model), True)
    assert server.sent("Authorization") == ["Bearer hf_secret"] * 3
    assert other.sent("Authorization") == [None, None]
    assert other.sent("Range")[1]
    assert not any(b"hf_secret" in path.read_bytes() for path in store.folder.rglob(".*"))

    server.script = [lambda e: e.serve()]
    assert store.pull(server.url + PATH) == model
    assert server.sent("Authorization")[-1] is None
    store.env["HF_TOKEN"] = "hf_secret\r\nX-Other: 1"
    line = store.failure("pull", "hf:a/b/c.gguf")
    assert "copy it again" in line
    assert "hf_secret" not in line


def test_https_is_checked_and_never_left(store, server, model, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("making a certificate needs the openssl program")
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    words = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *words.split(), "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serving(context) as secure:
        secure.files = server.files
        assert "SSL_CERT_FILE" in store.failure("pull", secure.url + PATH)
        store.env |= {"SSL_CERT_FILE": certificate, "CURL_CA_BUNDLE": ""}
        secure.script = [lambda e: e.answer(302, {"Location": server.url + PATH})]
        assert "not encrypted" in store.failure("pull", secure.url + PATH)
        assert store.pull(secure.url + PATH) == model
    assert not server.requests


def test_a_terminal_shows_the_rate_and_the_time_left(store, server, model):
    release = hold(server)
    screen, terminal = pty.openpty()
    with store.started("pull", NAME, stderr=terminal) as process:
        await_bytes(store, int(len(model) * 0.4))
        time.sleep(0.3)
        release.set()
        assert process.wait(20) == 0
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert re.search(r"pulling m.gguf [\d.]+ .iB of [\d.]+ .iB, [\d.]+ .iB/s, \d+ s left", shown)
