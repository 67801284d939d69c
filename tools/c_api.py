#!/usr/bin/env python3
"""Print the facts of junco.h on which compiled programs rely, as api/c.api has them.

Clang lists them. To check them, any C compiler is given each one as a static assertion.
"""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HEADER = Path(__file__).resolve().parents[1] / "include/junco.h"

# Others may gain fields at their end. These lie in arrays, or are passed without their size.
FIXED_SIZE = {
    "junco_error",
    "junco_machine_limits",
    "junco_passed_over",
    "junco_tool_call",
    "junco_value",
}

ASSERTIONS = """
#include <stddef.h>
#define HOLDS(...) _Static_assert(__VA_ARGS__, "it has changed");
#define SAME(a, ...) __builtin_types_compatible_p(__typeof__(a), __typeof__(__VA_ARGS__))
#define TYPE(name, ...) HOLDS(SAME(name, __VA_ARGS__))
#define FUNCTION(name, ...) HOLDS(SAME(name, __VA_ARGS__))
#define CONSTANT(name, value) HOLDS(name == value)
#define SIZE(name, bytes) HOLDS(sizeof(name) == bytes)
#define FIELD(name, field, offset, ...) \\
    HOLDS(offsetof(name, field) == offset && SAME(((name *)0)->field, __VA_ARGS__))
"""


def output_of(*command: str | Path, source: str = "") -> str:
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def facts_of(node: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each fact, with # where a number goes, and the C expression of that number."""
    name, members = node.get("name", ""), node.get("inner", [])
    if node["kind"] == "EnumDecl":
        for constant in (member.get("name", "") for member in members):
            if constant.startswith("JUNCO_"):
                yield f"CONSTANT({constant}, #)", constant
    elif not name.startswith("junco_"):
        return
    elif node["kind"] == "RecordDecl":
        for field in (member for member in members if member["kind"] == "FieldDecl"):
            place = f"{name}, {field['name']}"
            yield f"FIELD({place}, #, {field['type']['qualType']})", f"offsetof({place})"
        if name in FIXED_SIZE:
            yield f"SIZE({name}, #)", f"sizeof({name})"
    else:
        kind = "FUNCTION" if node["kind"] == "FunctionDecl" else "TYPE"
        yield f"{kind}({name}, {node['type']['qualType']})", "0"


def describe(header: Path) -> str:
    clang = ["clang-22", "-std=c11", "-xc"]
    tree = json.loads(output_of(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json", header))
    facts = [fact for node in tree["inner"] for fact in facts_of(node)]
    macros = re.findall(r"^#define (JUNCO_(?!API)\w+) (.+)", header.read_text("utf-8"), re.M)
    facts += [(f"CONSTANT({name}, {value})", "0") for name, value in macros]
    prints = "".join(f'printf("%lld\\n", (long long){number});' for _, number in facts)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "numbers")
        source = f"#include <stdio.h>\nint main(void) {{ {prints} }}"
        output_of(*clang, "-include", header, "-o", program, "-", source=source)
        numbers = output_of(program).split()
    return "".join(
        f"{fact.replace('#', number)}\n" for (fact, _), number in zip(facts, numbers, strict=True)
    )


def breaks(baseline: str, header: Path) -> list[str]:
    """The lines of the baseline that are not true of the header."""
    command = ["cc", "-std=c11", "-fsyntax-only", "-include", str(header), "-xc", "-"]
    source = f'{ASSERTIONS}#line 1 "baseline"\n{baseline}'
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    numbers = {int(number) for number in re.findall(r"^baseline:(\d+):", result.stderr, re.M)}
    if result.returncode != 0 and not numbers:
        raise RuntimeError(f"{header} does not compile:\n{result.stderr}")
    return [line for number, line in enumerate(baseline.splitlines(), 1) if number in numbers]


if __name__ == "__main__":
    print(describe(HEADER), end="")
