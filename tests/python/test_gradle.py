"""With no conda, tools/gradle.py downloads Gradle. A local server stands in for its makers'."""

import io
import zipfile

import pytest

import assets
import gradle
from engines import run
from model_server import sha256

PATH = "/gradle-1.2-bin.zip"


@pytest.fixture
def archive(server, tmp_path, monkeypatch):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as files:
        files.writestr("gradle-1.2/bin/gradle", "#!/bin/sh\necho started")
    url = (server.url + PATH).replace(":", "\\:")
    text = f"distributionUrl={url}\r\ndistributionSha256Sum={sha256(data.getvalue())}\r\n"
    (tmp_path / "wrapper").write_text(text)
    monkeypatch.setattr(gradle, "WRAPPER", tmp_path / "wrapper")
    monkeypatch.setattr(assets, "CACHE", tmp_path / "cache é")
    monkeypatch.setattr(assets, "conda_create", lambda *_: False)
    monkeypatch.delenv("JUNCO_GRADLE", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    return data.getvalue()


def test_it_is_downloaded_once(server, archive):
    server.files[PATH] = archive
    assert run(gradle.program()).stdout == run(gradle.program()).stdout == b"started\n"
    assert len(server.requests) == 1


@pytest.mark.parametrize(("served", "cause"), [(None, "404"), (b"other", "SHA-256")])
def test_a_failed_download_names_the_cause_and_is_not_kept(server, archive, served, cause):
    server.files[PATH] = served
    with pytest.raises(assets.UnavailableError, match=f"{cause}.*JUNCO_GRADLE"):
        gradle.program()
    server.files[PATH] = archive
    assert run(gradle.program()).stdout == b"started\n"
