#!/usr/bin/env python3
"""Write src/text/unicode_tables.inc from the Unicode Character Database.

Hugging Face `tokenizers` takes its classes, its normalisation and its digits from three versions
of Unicode, all newer than Debian's. So each comes from that version of unicodedata2.
"""

import importlib.util
import itertools
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import assets

CLASS_VERSION, NORMALIZATION_VERSION, DIGIT_VERSION = "16.0.0", "17.0.0", "18.0.0"
OUTPUT = Path(__file__).resolve().parents[1] / "src/text/unicode_tables.inc"
CODE_POINTS = range(0x110000)
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
# As jn_char_class numbers them.
CLASSES = {"Lu": 1, "Lt": 1, "Ll": 2, "Lm": 3, "Lo": 3, "M": 4, "N": 5, "Z": 6}
NEW_NUMBER = 7
CONTROL_SPACES = (9, 10, 11, 12, 13, 0x85)


def database(version: str) -> Any:
    (library,) = assets.pypi_package("unicodedata2", version).glob("unicodedata2*.so")
    spec = importlib.util.spec_from_file_location("unicodedata2", library)
    if spec is None:
        raise ImportError(f"cannot load {library}")
    module = importlib.util.module_from_spec(spec)
    if module.unidata_version != version:
        raise ImportError(f"{library} has Unicode {module.unidata_version}, not {version}")
    return module


def runs(value_of: Callable[[int], int]) -> list[int]:
    return [next(run) << 8 | value for value, run in itertools.groupby(CODE_POINTS, value_of)]


def table(comment: str, declaration: str, values: Iterable[int]) -> str:
    body = textwrap.fill(" ".join(f"0x{value:X}," for value in values), 100)
    return f"/* {comment} */\nstatic const {declaration}[] = {{\n{body}\n}};\n"


def source() -> str:
    classes, normal = database(CLASS_VERSION), database(NORMALIZATION_VERSION)
    digits = database(DIGIT_VERSION)

    def class_of(code: int) -> int:
        name = "Z" if code in CONTROL_SPACES else classes.category(chr(code))
        is_new_number = name == "Cn" and digits.category(chr(code))[0] == "N"
        return NEW_NUMBER if is_new_number else CLASSES.get(name, CLASSES.get(name[0], 0))

    parts = {
        code: [*(int(part, 16) for part in mapping.split()), 0][:2]
        for code in CODE_POINTS
        if code not in HANGUL_SYLLABLES
        and (mapping := normal.decomposition(chr(code)))
        and not mapping.startswith("<")
    }
    composed = [code for code in parts if normal.normalize("NFC", chr(code)) == chr(code)]
    tables = [
        f"/* Written by tools/unicode_tables.py from Unicode {CLASS_VERSION} (classes), "
        f"{DIGIT_VERSION} (digits) and\n * {NORMALIZATION_VERSION} (the rest). */\n",
        table(
            "Runs of one class: first code point << 8 | class.",
            "uint32_t CLASS_RUNS",
            runs(class_of),
        ),
        table(
            "Likewise for canonical combining classes.",
            "uint32_t COMBINING_RUNS",
            runs(lambda code: normal.combining(chr(code))),
        ),
        table(
            "Canonical decompositions: code point << 42 | first << 21 | second, which may be 0.",
            "uint64_t DECOMPOSITIONS",
            (code << 42 | a << 21 | b for code, (a, b) in parts.items()),
        ),
        table(
            "Those that compose again: first << 42 | second << 21 | code point.",
            "uint64_t COMPOSITIONS",
            sorted(parts[code][0] << 42 | parts[code][1] << 21 | code for code in composed),
        ),
    ]
    return "\n".join(tables)


if __name__ == "__main__":
    OUTPUT.write_text(source(), encoding="ascii")
