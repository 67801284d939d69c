"""The store's names, layout and commands."""

import re
import shutil
from pathlib import Path

import assets
import test_media_files
from engines import ROOT, run
from model_server import sha256
from test_cli import split

GEMMA = "/ggml-org/gemma-4-E2B-it-GGUF/resolve/main/"
MODEL, MMPROJ = "gemma-4-E2B-it-Q4_0.gguf", "mmproj-gemma-4-E2B-it-Q8_0.gguf"
BRIEF = ["-p", "a", "-n", 3, "--temp", 0]


def publish_gemma(server, driver, folder):
    for kind, name in ("gemma4", MODEL), ("mmproj", MMPROJ):
        run(driver("write_tiny_model"), kind, "quantised", folder / name)
        server.files[GEMMA + name] = (folder / name).read_bytes()


def test_format_1_is_written_and_read(store, server, tiny):
    """Users have stores like this: to change any of it is to make a new format."""
    data = tiny.read_bytes()
    server.files["/a/b/resolve/v1/q/m%20n.gguf"] = data
    server.usually = lambda e: e.serve(headers={"ETag": '"1"', "X-Linked-ETag": sha256(data)})
    store.pull("hf:a/b@v1/q/m n.gguf", "--sha256", sha256(data))
    files = (path for path in store.folder.rglob("*") if path.is_file())
    record = f'name hf:a/b@v1/q/m%20n.gguf\nsize {len(data)}\nvalidator "1"\n'
    record += "".join(f"{key}sha256 {sha256(data)}\n" for key in ("given-", "published-", ""))
    assert {str(path.relative_to(store.folder)): path.read_bytes() for path in files} == {
        "format": b"junco-store 1\n",
        "hf/a/b/v1/q/m%20n.gguf": data,
        "hf/a/b/v1/q/.m%20n.gguf.record": record.encode(),
    }

    address = "https://example.org/models/m.gguf?id=7"
    folder = store.folder / "url/8a9079732c56f774"
    folder.mkdir(parents=True)
    (folder / "m.gguf").write_bytes(data)
    record = f"name {address}\nsize {len(data)}\nlater-key 1\nsha256 {sha256(data)}\n"
    (folder / ".m.gguf.record").write_text(record)
    store.folder = store.env["JUNCO_STORE"] = store.folder.rename(store.folder.with_name("moved"))
    assert store.states() == {"hf:a/b@v1/q/m%20n.gguf": "ready", address: "ready"}
    store.run("verify", address)

    (store.folder / "format").write_text("junco-store 2\n")
    for words in ["list"], ["pull", "hf:a/b/c"], ["rm", address], ["inspect", address]:
        assert "upgrade junco" in store.failure(*words)
    assert (store.folder / "url/8a9079732c56f774/m.gguf").exists()


def test_the_store_is_with_the_users_data(cli, store, tmp_path):
    store.env |= {"JUNCO_STORE": "", "XDG_DATA_HOME": "", "HOME": tmp_path}
    assert store.json("list") == {"store": f"{tmp_path}/.local/share/junco/models", "models": []}
    store.env["XDG_DATA_HOME"] = tmp_path / "data"
    assert store.json("list")["store"] == f"{tmp_path}/data/junco/models"
    store.env["JUNCO_STORE"] = cli
    assert "set JUNCO_STORE" in store.failure("pull", "qwen3.5:0.8b")
    assert not list(tmp_path.iterdir())


def test_the_aliases_are_those_of_the_list(store):
    lines = (ROOT / "data/aliases.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    assert store.json("list", "--aliases")["aliases"] == [
        {
            "name": name,
            "title": title,
            "about_gb": float(size),
            "model": f"hf:{repository}/{model}",
            "mmproj": None if mmproj == "-" else f"hf:{repository}/{mmproj}",
        }
        for name, title, size, _, repository, model, mmproj in rows
    ]
    manual = (ROOT / "docs/store.md").read_text()
    assert all(f"`{row[0]}`" in manual for row in rows)


def test_run_pulls_an_alias_with_its_mmproj_once(store, server, driver, tmp_path):
    publish_gemma(server, driver, tmp_path)
    (tmp_path / "a.png").write_bytes(test_media_files.PNG)
    assert "not in the store; `junco pull`" in store.failure("inspect", "gemma4:e2b")
    assert not server.requests
    options = [*BRIEF, "--image", tmp_path / "a.png", "--image-tokens", 70]
    reply = store.json("run", "gemma4:e2b", *options)
    assert reply["tokens"] == store.json("run", tmp_path / MODEL, *options)["tokens"]
    (stored,) = store.json("list")["models"]
    assert (stored["name"], stored["mmproj"]) == ("gemma4:e2b", reply["mmproj"])
    assert stored["bytes"] == stored["whole_bytes"] == sum(map(len, server.files.values()))

    server.requests.clear()
    page = f"https://huggingface.co{GEMMA.replace('resolve', 'blob')}{MODEL}?download=true"
    for name in "Gemma4:E2B", f"hf://ggml-org/gemma-4-E2B-it-GGUF@main/{MODEL}", page, MODEL:
        assert store.json("inspect", name)["architecture"] == "gemma4"
    assert store.json("plan", "gemma4:e2b", "--mmproj", MMPROJ, "--no-limits")["encoder_bytes"] > 0
    store.run("tokenize", "gemma4:e2b")
    store.run("run", "gemma4:e2b", *BRIEF)
    assert not server.requests


def test_a_file_wins_over_a_name(store, server, tiny, tmp_path):
    shutil.copy(tiny, tmp_path / "gemma4:e2b")
    store.run("run", "gemma4:e2b", *BRIEF, cwd=tmp_path)
    assert not server.requests
    assert "--aliases" in store.failure("run", "gemma4:e3b", *BRIEF)
    assert "not for a file" in store.failure("run", tiny, *BRIEF, "--sha256", "0" * 64)


def test_only_a_download_loads_libcurl(store, server, tiny):
    server.files["/m.gguf"] = tiny.read_bytes()

    def loaders(model):
        """Each of the two libraries that a run loaded, and whether the engine's process did."""
        env = store.env | {"LD_DEBUG": "files"}
        log = run(store.cli, "run", model, *BRIEF, env=env).stderr.decode()
        loads = re.findall(r"(\d+):\s+file=(\w+)", log)
        engine = loads[0][0]
        return {(pid == engine, name) for pid, name in loads if name in ("libcurl", "libcrypto")}

    assert loaders(tiny) == set()
    assert loaders(f"{server.url}/m.gguf") == {(False, "libcurl"), (False, "libcrypto")}
    assert loaders(f"{server.url}/m.gguf") == set()


def test_a_missing_library_is_named_and_stops_only_downloads(store, server, tiny, tmp_path):
    server.files["/m.gguf"] = tiny.read_bytes()
    store.pull(f"{server.url}/m.gguf")
    store.env["LD_LIBRARY_PATH"] = tmp_path
    for name in "libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.so":
        (tmp_path / name).touch()
    assert "needs libcrypto" in store.failure("verify")
    for name in "libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.so":
        (tmp_path / name).touch()
    assert "needs libcurl" in store.failure("run", "qwen3.5:0.8b", *BRIEF)
    store.run("run", "m.gguf", *BRIEF)
    store.run("rm", "m.gguf")


def test_a_split_model_is_pulled_listed_and_removed_as_one(store, server, tiny, tmp_path):
    parts = split(tiny, tmp_path)
    names = [f"{server.url}/{part.name}?key=1" for part in parts]
    server.files = {f"/{part.name}": part.read_bytes() for part in parts[:-1]}
    assert f"{parts[-1].name} from 127.0.0.1" in store.failure("pull", names[0])
    room = shutil.disk_usage(tmp_path).free
    server.usually = lambda e: e.answer(200, {"Content-Length": room // 2}, b"GGUF")
    assert "make room" in store.failure("pull", names[0])
    assert store.names() == []

    server.usually = lambda e: e.serve()
    server.files[f"/{parts[-1].name}"] = parts[-1].read_bytes()
    reply = store.json("run", names[1], *BRIEF, "--sha256", sha256(parts[1].read_bytes()))
    assert reply["tokens"] == store.json("run", tiny, *BRIEF)["tokens"]
    assert store.states() == {names[0]: "ready"}
    next(store.folder.rglob(parts[1].name)).unlink()
    assert store.states() == {names[0]: "unfinished"}
    assert len(store.json("rm", names[-1])["models"][0]["files"]) == len(parts) > 2
    assert [path.name for path in store.folder.iterdir()] == ["format"]


def test_verify_finds_each_kind_of_damage(store, server, tiny):
    data, paths = tiny.read_bytes(), {}
    for name in "flipped", "cut", "lost", "sound":
        server.files[f"/a/b/resolve/main/{name}.gguf"] = data
        paths[name] = Path(store.json("pull", f"hf:a/b/{name}.gguf")["models"][0]["path"])
    store.run("verify")
    paths["flipped"].write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    paths["cut"].write_bytes(data[:-1])
    paths["lost"].with_name(".lost.gguf.record").write_bytes(b"\0")
    cut, flipped, lost, sound = (m["files"][0] for m in store.json("verify", status=1)["models"])
    assert f"arrived with {len(data)}" in cut["problem"]
    assert f"arrived with {sha256(data)}" in flipped["problem"]
    assert "lost the record" in lost["problem"]
    assert (sound["state"], sound["problem"], sound["was_compared"]) == ("ready", None, False)
    assert "`junco rm`" in store.failure("run", "cut.gguf", *BRIEF)
    assert "not whole" in store.failure("verify", "sound.gguf", "qwen3.5:9b")
    store.run("rm", paths["flipped"], "hf:a/b/cut.gguf", lost["name"])
    assert store.run("verify").stdout.split()[::3] == [b"ready", b"hf:a/b/sound.gguf"]


def test_rm_takes_only_what_it_is_asked_for(store, server, driver, tiny, tmp_path):
    publish_gemma(server, driver, tmp_path)
    other = "hf:ggml-org/gemma-4-E2B-it-GGUF/m.gguf"
    server.files[f"{GEMMA}m.gguf"] = server.files["/m.gguf"] = tiny.read_bytes()
    for name in "gemma4:e2b", other, f"{server.url}/m.gguf":
        store.pull(name)
    assert "2 files called m.gguf" in store.failure("rm", "m.gguf")
    assert "not an alias, a stored file" in store.failure("rm", tiny)
    assert "not in the store" in store.failure("rm", f"{server.url}/m.gguf", "qwen3.5:9b")
    assert b"keeping mmproj" in store.run("rm", "gemma4:e2b").stderr
    assert set(store.states()) == {other, other.replace("m.gguf", MMPROJ)}
    store.run("rm", other, "gemma4:e2b")
    assert store.names() == []


def test_no_name_reaches_outside_the_store(store, server, tiny, tmp_path):
    refused = ["hf:a/b/../../../../x", "hf:../../x", "hf:a/b@../x", "hf:a/b//x", "hf:a/b/.x.part"]
    refused += ["hf:a/b", "hf:a/b@/x", f"hf:a/b/{'x' * 300}", f"hf:a/b/{'x/' * 3000}x"]
    refused += [server.url + path for path in ("", "/a/", "/a/..", "/.x.gguf", "?a/b")]
    refused += [server.url.replace("//", "//me:secret@") + "/x.gguf"]
    for name in refused:
        assert "cannot use that name" in store.failure("pull", name)
    assert not server.requests

    advice = {"Content-Disposition": 'attachment; filename="../../../x.gguf"'}
    server.usually = lambda e: e.answer(200, advice, tiny.read_bytes())
    server.script = [lambda e: e.answer(302, {"Location": "/..%2F..%2F..%2Fx.gguf"})]
    for name in f"{server.url}/../a%2F..%2F..%2F..%2F..%2Fx.gguf", "hf:a/b/%2e%2e/x\r\nA: é.gguf":
        path = Path(store.json("pull", name)["models"][0]["path"])
        assert path.resolve().is_relative_to(store.folder.resolve())
    assert server.sent("A") == [None] * 3
    assert list(tmp_path.iterdir()) == [store.folder]
    assert list(store.states().values()) == ["ready"] * 2


def test_make_run_takes_its_model_from_the_store(store, server, tiny, monkeypatch):
    for name, value in store.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(assets, "JUNCO", store.cli)
    monkeypatch.setattr(assets, "smollm", lambda: tiny)
    server.script = [lambda e: e.answer(403)]
    assert assets.default_model() == tiny
    server.usually = lambda e: e.answer(200, body=tiny.read_bytes())
    assert assets.default_model().is_relative_to(store.folder)
    assert store.states() == {"qwen3.5:0.8b": "ready"}
