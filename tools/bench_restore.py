#!/usr/bin/env python3
"""Time restoring a saved chat against reading it again. docs/conversations.md has the figures."""

import argparse
import contextlib
import ctypes
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import assets
import page_cache

ROOT = Path(__file__).resolve().parents[1]
USER, ASSISTANT = 1, 2
EVENT_TOKEN = 2
SENTENCE = "The junco is a small grey sparrow that winters in gardens and feeds on the ground. "


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 508))


class Chat:
    def __init__(self, library: ctypes.CDLL, engine: ctypes.c_void_p):
        self.library, self.handle = library, ctypes.c_void_p()
        call(library, "conversation_create", ctypes.byref(self.handle), engine, None)

    def close(self) -> None:
        self.library.junco_conversation_close(self.handle)

    def add(self, role: int, text: str) -> None:
        message, data = ctypes.c_void_p(), text.encode()
        call(self.library, "message_create", ctypes.byref(message), role)
        call(self.library, "message_add_text", message, data, ctypes.c_size_t(len(data)))
        call(self.library, "conversation_add", self.handle, message)
        self.library.junco_message_close(message)

    def ask(self, text: str) -> None:
        """Runs a reply as far as its first token."""
        reply, kind = ctypes.c_void_p(), ctypes.POINTER(ctypes.c_int)()
        words = text.encode()
        call(self.library, "conversation_send_text", ctypes.byref(reply), self.handle, words, None)
        while not kind or kind[0] != EVENT_TOKEN:
            call(self.library, "reply_next", reply, ctypes.byref(kind))
        self.library.junco_reply_close(reply)

    def save(self, path: Path) -> None:
        call(self.library, "conversation_save", self.handle, bytes(path))

    def restore(self, path: Path) -> None:
        nothing = ctypes.c_size_t(0)
        call(self.library, "conversation_restore", self.handle, bytes(path), None, nothing)

    def count_tokens(self) -> int:
        count = ctypes.c_size_t()
        self.library.junco_conversation_tokens(self.handle, ctypes.byref(count))
        return count.value


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    error = Error()
    if getattr(library, f"junco_{name}")(*arguments, ctypes.byref(error)) != 0:
        raise SystemExit(error.message.decode())


def count_tokens(library: ctypes.CDLL, engine: ctypes.c_void_p, text: str) -> int:
    ids, count, data = ctypes.c_void_p(), ctypes.c_size_t(), text.encode()
    size = ctypes.c_size_t(len(data))
    call(library, "engine_tokenize", engine, data, size, 0, ctypes.byref(ids), ctypes.byref(count))
    library.junco_free(ids)
    return count.value


def measure(
    library: ctypes.CDLL, engine: ctypes.c_void_p, n_tokens: int, path: Path
) -> dict[str, float]:
    seconds: dict[str, float] = {}

    @contextlib.contextmanager
    def timed(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - start

    text = SENTENCE * 5
    with contextlib.closing(Chat(library, engine)) as chat:
        for _ in range(round(n_tokens / (2 * count_tokens(library, engine, text) + 10))):
            chat.add(USER, text)
            chat.add(ASSISTANT, text)
        with timed("reread"):
            chat.ask("And in summer?")
        with timed("save"):
            chat.save(path)
        n_saved = chat.count_tokens()
    print(f"{n_saved} tokens, in a file of {path.stat().st_size >> 20}M")
    page_cache.evict(path)
    for name in "restore from storage", "restore from the page cache":
        with contextlib.closing(Chat(library, engine)) as chat:
            with timed(name):
                chat.restore(path)
            if chat.count_tokens() != n_saved:
                raise SystemExit("the cache was not restored")
            with timed("first token of the next turn"):
                chat.ask("Why?")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="by default, a random Qwen3.5-0.8B")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--tokens", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    a = parser.parse_args()
    model = a.model or assets.true_size_model("qwen3.5-0.8b")
    library, engine = ctypes.CDLL(str(a.build / "libjunco.so")), ctypes.c_void_p()
    call(library, "engine_open", ctypes.byref(engine), bytes(model), None)
    progress = ctypes.c_double()
    while progress.value < 1:
        call(library, "engine_preload", engine, ctypes.byref(progress))
    with tempfile.TemporaryDirectory(dir=a.build) as folder:  # since /tmp may be memory
        rounds = [measure(library, engine, a.tokens, Path(folder, "chat")) for _ in range(a.rounds)]
    library.junco_engine_close(engine)
    for name in rounds[0]:
        times = [1e3 * r[name] for r in rounds]
        gains = [r["reread"] / r[name] for r in rounds]
        line = f"{name}: {statistics.median(times):.0f} ms ({min(times):.0f} to {max(times):.0f})"
        gain = f", {statistics.median(gains):.0f} times as fast (at least {min(gains):.0f})"
        print(line + (gain if name.startswith("restore") else ""))
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")


if __name__ == "__main__":
    main()
