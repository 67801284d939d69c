"""Running `junco serve` on a free port of the loopback, and talking to it with no proxy."""

import http.client
import json
import os
import queue
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import openai

CHAT, COMPLETION = "/v1/chat/completions", "/v1/completions"
PATIENCE = 120  # seconds, for what takes milliseconds on an idle machine


class Served:
    def __init__(self, process, key):
        self.process = process
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=lambda: [*map(self.lines.put, process.stderr)])
        self.reader.start()
        announcement = process.stdout.readline()
        assert announcement, self.rest_of_log()
        self.facts = json.loads(announcement)
        self.port = self.facts["port"]
        self.client = openai.OpenAI(
            base_url=f"http://127.0.0.1:{self.port}/v1",
            api_key=key,
            max_retries=0,
            timeout=PATIENCE,
            http_client=openai.DefaultHttpxClient(
                trust_env=False, follow_redirects=False, verify=False
            ),
        )

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(self, path, body=None, method=None, headers=None):
        """The connection, with its response unread. A dict is sent as JSON."""
        connection = self.connect()
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
        return connection

    def ask(self, *arguments, **keywords):
        return received(self.send(*arguments, **keywords))

    def await_jobs(self, running, waiting):
        deadline = time.monotonic() + PATIENCE
        wanted = {"status": "ok", "running": running, "waiting": waiting}
        while (health := self.ask("/health").json) != wanted:
            assert time.monotonic() < deadline, health
            time.sleep(0.005)

    def next_line(self):
        return self.lines.get(timeout=PATIENCE)

    def rest_of_log(self):
        self.reader.join(PATIENCE)
        return "".join(self.lines.queue)


def received(connection):
    """The response, with its body as `json`."""
    try:
        response = connection.getresponse()
        response.json = json.loads(response.read() or "null")
        return response
    finally:
        connection.close()


@contextmanager
def served(cli, model, *options, key="none", env=None):
    """The server must stop cleanly at SIGTERM, which under a sanitizer checks a good deal more."""
    command = [cli, "serve", model, "--port", 0, "--json", "--threads", 1, *options]
    inherited = {name: value for name, value in os.environ.items() if name != "JUNCO_API_KEY"}
    process = subprocess.Popen(
        [str(word) for word in command],
        env=inherited | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        server = Served(process, key)
        with server.client:
            yield server
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0, server.rest_of_log()
    finally:
        process.kill()
        process.wait()
