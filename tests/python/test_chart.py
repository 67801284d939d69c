"""The README's chart shows the figures that the docs publish."""

from xml.etree import ElementTree

import chart
from contenders import DECODE, START, prefill

TABLE = f"""Words.

| A <b> model | junco | llama.cpp | times as fast | ik_llama.cpp | times as fast |
|---|---|---|---|---|---|
| {prefill(512)} | 8 | 2, mapped | 4.00 (3.00 to 5.00) | 4, mapped | 2.00 (1.00 to 3.00) |
| {DECODE} | 1 | 1, mapped | 1.00 (0.90 to 1.10) | 2, mapped | 0.50 (0.40 to 0.60) |
| {START} | 1 | 5, mapped | 5.00 (4.00 to 6.00) | 1, mapped | 1.00 (1.00 to 1.00) |
"""


def test_the_chart_is_drawn_from_the_present_tables():
    ratios = chart.read_ratios(chart.TABLES.read_text(encoding="utf-8"))
    assert chart.CHART.read_text(encoding="utf-8") == chart.draw(ratios), "run tools/chart.py"


def test_bars_are_as_long_as_their_ratios():
    drawing = ElementTree.fromstring(chart.draw(chart.read_ratios(TABLE)))
    shares = [int(bar.get("width")) / chart.LONGEST for bar in drawing.findall("{*}rect")[-6:]]
    assert shares == [1, 0.5, 1, 0.5, 1, 0.2]
    assert "A <b> model" in drawing.itertext()
