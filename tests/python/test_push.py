"""`junco push` against fake_adb.sh, which hands its commands to a real shell."""

import shutil
from pathlib import Path

import pytest

from engines import run
from test_cli import split
from test_store import MMPROJ, MODEL, publish_gemma

APP = ["--package", "com.example.my_app"]


@pytest.fixture
def files(store, tmp_path):
    """The app's folder, on a phone that the store's commands reach."""
    folder = tmp_path / "phone/sdcard/Android/data/com.example.my_app/files"
    folder.mkdir(parents=True)
    tools = tmp_path / "sdk/platform-tools"
    tools.mkdir(parents=True)
    (tools / "adb").symlink_to(Path(__file__).with_name("fake_adb.sh"))
    store.env |= {"PHONE": tmp_path / "phone", "PATH": f"{tools}:/usr/bin:/bin", "ANDROID_HOME": ""}
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def pushed(store):
    """The names that adb was told to write since this was last asked."""
    log = store.env["PHONE"] / "calls"
    calls = log.read_text().splitlines()
    log.unlink()
    return [call.rpartition("/")[2] for call in calls if call.startswith("push ")]


def test_a_stored_model_goes_with_its_mmproj_once(store, server, driver, files, tmp_path):
    publish_gemma(server, driver, tmp_path)
    store.pull("gemma4:e2b")
    store.env["FAKE_MODE"] = "600"
    (files / f"{MODEL}.download").write_text("version=1")
    store.run("push", "gemma4:e2b", *APP)
    expected = {name: (tmp_path / name).read_bytes() for name in (MODEL, MMPROJ)}
    assert contents(files) == expected
    assert pushed(store) == [f"{MMPROJ}.part", f"{MODEL}.part"]
    assert all(path.stat().st_mode & 0o444 == 0o444 for path in files.iterdir())

    (files / MODEL).write_bytes(expected[MODEL][::-1])
    report = store.json("push", "gemma4:e2b", *APP)["files"]
    assert [file["was_there"] for file in report] == [False, True]
    assert pushed(store) == [f"{MODEL}.part"]
    assert contents(files) == expected


def test_only_an_mmproj_that_fits_goes_and_not_over_anothers(store, driver, files, tmp_path):
    for kind, name in ("gemma4", "gemma"), ("mmproj-other", "mmproj-gemma"), ("mmproj", "kept"):
        run(driver("write_tiny_model"), kind, "quantised", tmp_path / f"{name}.gguf")
    assert b"only text" in store.run("push", tmp_path / "gemma.gguf", *APP).stderr
    words = ["push", tmp_path / "gemma.gguf", *APP, "--mmproj"]
    assert "--mmproj" in store.failure(*words, tmp_path / "mmproj-gemma.gguf")
    (files / "mmproj-F16.gguf").write_bytes(b"another model's")
    store.run(*words, (tmp_path / "kept.gguf").rename(tmp_path / "mmproj-F16.gguf"))
    assert set(contents(files)) == {"gemma.gguf", "gemma-mmproj-F16.gguf", "mmproj-F16.gguf"}
    assert contents(files)["mmproj-F16.gguf"] == b"another model's"


def test_a_litertlm_file_is_checked_pulled_and_pushed(store, server, driver, files, tmp_path):
    run(driver("write_hollow_litertlm"), tmp_path / "hollow")
    data = (tmp_path / "hollow").read_bytes()
    server.script = [lambda e: e.answer(200, body=data[:-1])]
    server.usually = lambda e: e.answer(200, body=data)
    assert "is cut off" in store.failure("pull", "gemma4:e2b-litertlm")
    assert store.pull("gemma4:e2b-litertlm") == data
    store.run("push", "gemma4:e2b-litertlm", *APP)
    store.run("push", tmp_path / "hollow", *APP)
    assert contents(files) == {"gemma-4-E2B-it.litertlm": data, "hollow.litertlm": data}


def test_every_part_goes(store, tiny, files, tmp_path):
    parts = split(tiny, tmp_path)
    store.run("push", parts[1], *APP)
    assert contents(files) == {part.name: part.read_bytes() for part in parts}
    parts[-1].unlink()
    assert parts[-1].name in store.failure("push", parts[0], *APP)


def test_a_name_stays_text(store, tiny, files, tmp_path):
    name = '-it\'s $1 $(touch made) `touch made`; "é" *'
    (tmp_path / name).symlink_to(tiny)
    store.run("push", *APP, "--", name, cwd=tmp_path)
    assert contents(files) == {f"{name}.gguf": tiny.read_bytes()}
    assert not list(tmp_path.rglob("made"))


@pytest.mark.parametrize(
    ("fault", "cause", "left"),
    [
        ({"FAKE_CABLE": "loose"}, "EOF", {"m.gguf.part"}),
        ({"FAKE_CABLE": "lossy"}, "not all of m.gguf", set()),
        ({"FAKE_FREE_BLOCKS": 100}, "has 400 KiB free", set()),
        ({"FAKE_DEVICES": r"A\tdevice\nB\tdevice"}, "more than one device", set()),
        ({"PATH": "/nowhere"}, "platform tools", set()),
    ],
)
def test_a_failure_leaves_the_old_model(store, tiny, files, tmp_path, fault, cause, left):
    (files / "m.gguf").write_bytes(b"old")
    store.env |= fault
    assert cause in store.failure("push", shutil.copy(tiny, tmp_path / "m.gguf"), *APP)
    assert set(contents(files)) == {"m.gguf"} | left
    assert contents(files)["m.gguf"] == b"old"


def test_a_serial_chooses_the_phone(store, tiny, files):
    store.env |= {"FAKE_DEVICES": r"A\tdevice\nB\tdevice", "FAKE_SERIAL": "B"}
    assert "device not found" in store.failure("push", tiny, *APP, "--serial", "C")
    store.run("push", tiny, *APP, "--serial", "B")
    assert contents(files) == {tiny.name: tiny.read_bytes()}


def test_what_the_app_could_not_use_is_refused(store, tiny, files, tmp_path):
    assert b"--package" in store.run("push", tiny, status=2).stderr
    for package in "app", "a.b;id", "../a.b", "a..b", "a.b/c", "a.b.":
        assert b"an app's id" in store.run("push", tiny, "--package", package, status=2).stderr
    assert "start it once" in store.failure("push", tiny, "--package", "not.started")
    bad = {"cut.gguf": tiny.read_bytes()[:-1], "page.gguf": b"<html>", ".m.gguf": tiny.read_bytes()}
    for (name, data), cause in zip(bad.items(), ["cut off", "HTML", "rename"], strict=True):
        (tmp_path / name).write_bytes(data)
        assert cause in store.failure("push", tmp_path / name, *APP)
    assert "takes no mmproj" in store.failure("push", tiny, *APP, "--mmproj", tiny)
    assert not pushed(store)
    assert len(list(files.parents[1].iterdir())) == 1
