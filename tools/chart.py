#!/usr/bin/env python3
"""Draw the README's chart from the tables in docs/performance.md, which bench.py prints."""

from pathlib import Path
from xml.sax.saxutils import escape

from contenders import DECODE, START, prefill

ROOT = Path(__file__).resolve().parents[1]
TABLES, CHART = ROOT / "docs/performance.md", ROOT / "docs/images/speed.svg"
PEERS = {"llama.cpp": "#2b6cb0", "ik_llama.cpp": "#dd8a2e"}
PANELS = {prefill(512): "Prefill of 512 tokens", DECODE: "Decode", START: "Start to first token"}
LEFT, TOP, PANEL, LONGEST, ROW, BAR = 150, 62, 220, 170, 38, 14  # pixels

Ratios = dict[str, dict[str, list[float]]]  # by model and figure, for each peer


def read_ratios(markdown: str) -> Ratios:
    ratios: Ratios = {}
    for table in markdown.split("\n\n"):
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
        if rows and rows[0][2::2] == list(PEERS):
            ratios[rows[0][0]] = {
                row[0]: [float(cell.split()[0]) for cell in row[3::2]]
                for row in rows
                if row[0] in PANELS
            }
    return ratios


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def panel(left: int, title: str, rows: list[list[float]]) -> list[str]:
    unit = LONGEST / max(map(max, rows))
    parts = [text(left, TOP - 12, title, ' font-weight="bold"')]
    for i, row in enumerate(rows):
        for j, (ratio, colour) in enumerate(zip(row, PEERS.values(), strict=True)):
            y = TOP + i * ROW + j * BAR
            parts.append(bar(left, y, ratio * unit, colour))
            parts.append(text(left + max(ratio, 1) * unit + 5, y + 11, f"{ratio:.2f}"))
    level = f"M{left + unit:.0f} {TOP - 5}v{len(rows) * ROW}"
    return [*parts, f'<path d="{level}" stroke="#111" stroke-dasharray="3 2"/>']


def draw(ratios: Ratios) -> str:
    size = f'width="{LEFT + len(PANELS) * PANEL}" height="{TOP + len(ratios) * ROW + 4}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">',
        f'<rect {size} fill="#fff"/>',
        text(10, 22, "How many times as fast junco is as", ' font-weight="bold"'),
        text(LEFT + 2 * PANEL, 22, "The dashed line is a tie."),
    ]
    for i, (peer, colour) in enumerate(PEERS.items()):
        parts += [bar(262 + 100 * i, 11, BAR, colour), text(281 + 100 * i, 22, peer)]
    parts += [text(10, TOP + i * ROW + 18, model) for i, model in enumerate(ratios)]
    for i, (figure, title) in enumerate(PANELS.items()):
        parts += panel(LEFT + i * PANEL, title, [model[figure] for model in ratios.values()])
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    CHART.write_text(draw(read_ratios(TABLES.read_text(encoding="utf-8"))), encoding="utf-8")
