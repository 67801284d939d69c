"""tools/check_gemma.py, which must pass right answers and fail a model that only babbles."""

import sys

import pytest

import check_gemma
import tiny_gemma4
from engines import run


@pytest.mark.parametrize(
    ("answer", "names_subject", "transcribes"),
    [
        ("A tall Chinese Pagoda overlooks a lake.", True, False),
        ("Unless to be rather cold-hearted and rather selfish is to be ill-disposed.", False, True),
        ("And less to be rather cold hearted and rather selfish is to be ill.", False, True),
        ("I would rather be given a recording or a photo to contemplate.", False, False),
        ("", False, False),
    ],
)
def test_answers_are_judged_by_their_words(answer, names_subject, transcribes):
    assert check_gemma.names_subject(answer) == names_subject
    assert check_gemma.transcribes_speech(answer) == transcribes


@pytest.mark.slow
def test_random_weights_fail_both_questions(cli):
    files = [
        "--model",
        tiny_gemma4.model("gemma4-e4b"),
        "--mmproj",
        tiny_gemma4.mmproj("gemma4-e4b"),
    ]
    output = run(sys.executable, check_gemma.__file__, cli, *files, status=1).stdout
    assert b"image: FAILED" in output
    assert b"audio: FAILED" in output
