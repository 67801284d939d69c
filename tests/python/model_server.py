"""A server of files on loopback that misbehaves on cue, and a store that pulls from it."""

import hashlib
import json
import os
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from engines import run


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        step = self.server.script.pop(0) if self.server.script else self.server.usually
        with suppress(ConnectionError):
            step(self)

    def do_HEAD(self):
        self.answer(200, self.server.head) if self.server.head else self.answer(405)

    def log_message(self, *_):
        pass

    def answer(self, status, headers=None, body=b""):
        """A header that is None is left out."""
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    @property
    def data(self):
        return self.server.files.get(self.path.partition("?")[0])

    def serve(self, share=1, heeds_range=True, heeds_if_range=True, headers=None):
        """Sends the file as far as that share of it, and returns the rest."""
        if self.data is None:
            return self.answer(404)
        data, start = self.data, 0
        tag = f'"v-{sha256(data)[:8]}"'
        headers = {"ETag": tag} | (headers or {})
        is_current = not heeds_if_range or self.headers.get("If-Range", tag) == tag
        if "Range" in self.headers and heeds_range and is_current:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            if start >= len(data):
                return self.answer(416)
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        end = int(len(data) * share)
        headers = {"Content-Length": len(data) - start} | headers
        self.answer(206 if start else 200, headers, data[start:end])
        return data[end:]


class Server(ThreadingHTTPServer):
    """Each GET takes the next step of `script`, or else `usually`. A HEAD gets `head`."""

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.files, self.script, self.requests = {}, [], []
        self.usually, self.head = Exchange.serve, {}
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def sent(self, header):
        return [request.headers.get(header) for request in self.requests]


@contextmanager
def serving(tls=None):
    with Server(tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Store:
    """The command, with a store of its own and `server` as Hugging Face."""

    def __init__(self, cli, folder, server):
        self.cli, self.folder = cli, folder
        self.env = {"JUNCO_STORE": str(folder), "HF_ENDPOINT": f"{server.url}/", "HF_TOKEN": ""}
        self.env |= {"no_proxy": "*"}

    def run(self, *words, status=0, **options):
        return run(self.cli, *words, env=self.env, status=status, timeout=60, **options)

    def json(self, *words, status=0):
        return json.loads(self.run(*words, "--json", status=status).stdout)

    def pull(self, *words):
        """The content of the model's file."""
        return Path(self.run("pull", *words).stdout.decode().removesuffix("\n")).read_bytes()

    def failure(self, *words):
        """The last line on stderr of a command that fails."""
        line = self.run(*words, status=1).stderr.decode().splitlines()[-1]
        assert line.startswith("junco: ")
        return line

    @contextmanager
    def started(self, *words, stderr=subprocess.PIPE):
        env = os.environ | self.env
        command = [self.cli, *words]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=stderr) as process:
            try:
                yield process
            finally:
                process.kill()

    def names(self):
        """Of all its files but the one that gives the format."""
        return sorted({path.name for path in self.folder.rglob("*") if path.is_file()} - {"format"})

    def states(self):
        return {model["name"]: model["state"] for model in self.json("list")["models"]}
