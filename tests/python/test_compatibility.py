"""The public APIs keep all that the baselines in api/ have, and a break of each kind is seen."""

import pytest

import c_api
import kotlin_api
from engines import ROOT, built

C_BASELINE = (ROOT / "api/c.api").read_text()
KOTLIN_BASELINE = (ROOT / "api/kotlin.api").read_text()
ADVICE = "this breaks callers; undo it, or if it is meant, run `make api`"


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def c_breaks(tmp_path, *edits):
    header = c_api.HEADER.read_text("utf-8")
    for old, new in edits:
        header = edited(header, old, new)
    (tmp_path / "junco.h").write_text(header, "utf-8")
    return c_api.breaks(C_BASELINE, tmp_path / "junco.h")


def test_the_header_keeps_its_baseline():
    """test_library.py holds the library's symbols to the header."""
    assert c_api.breaks(C_BASELINE, c_api.HEADER) == [], ADVICE


@pytest.mark.parametrize(
    ("old", "new", "fact"),
    [
        ("JUNCO_API void junco_free(void *memory);", "", "FUNCTION(junco_free,"),
        ("engine, uint64_t memory_bytes,", "engine, uint32_t bytes,", "junco_engine_set_memory"),
        ("JUNCO_ERR_IO = 2,", "JUNCO_ERR_IO = 20,", "CONSTANT(JUNCO_ERR_IO, 2)"),
        ("JUNCO_ENGINE_STRICT = 8,", "JUNCO_ENGINE_STRICT = 1024,", "JUNCO_ENGINE_STRICT"),
        ("JUNCO_SEED_RANDOM UINT64_MAX", "JUNCO_SEED_RANDOM 0", "JUNCO_SEED_RANDOM"),
        ("int32_t junco_token;", "int64_t junco_token;", "TYPE(junco_token,"),
        ("size_t width;\n    size_t height;", "size_t height, width;", "FIELD(junco_image, width"),
        ("    size_t width;", "    size_t depth, width;", "FIELD(junco_image, height"),
        ("float temperature;", "int32_t temperature;", "FIELD(junco_reply_options, temperature"),
        ("} junco_error;", "int code; } junco_error;", "SIZE(junco_error,"),
        ("(void *user, size_t index,", "(void *user, int index,", "on_logits"),
    ],
)
def test_a_break_of_the_header_is_seen(tmp_path, old, new, fact):
    assert any(fact in line for line in c_breaks(tmp_path, (old, new)))


def test_additions_to_the_header_pass(tmp_path):
    edits = [
        ("} junco_reply_options;", "double more; } junco_reply_options; int junco_more(void);"),
        ("} junco_status;", "JUNCO_ERR_MORE = 99 } junco_status;"),
    ]
    assert c_breaks(tmp_path, *edits) == []


@pytest.mark.slow
def test_a_new_baseline_would_be_true_and_have_all_of_the_old():
    facts = c_api.describe(c_api.HEADER)
    assert c_api.breaks(facts, c_api.HEADER) == []
    assert set(C_BASELINE.splitlines()) <= set(facts.splitlines())


@pytest.mark.slow
def test_the_sdk_keeps_its_baseline():
    listing = built(ROOT / "android/build/kotlin.api").read_text()
    assert list(kotlin_api.breaks(KOTLIN_BASELINE, listing)) == [], ADVICE


def kotlin_breaks(old, new):
    return list(kotlin_api.breaks(KOTLIN_BASELINE, edited(KOTLIN_BASELINE, old, new)))


TOOL = "public final class dev/junco/Tool {\n"
TOOL_MAKER = f"{TOOL}\tpublic fun <init> (Ljava/lang/String;"
SEND = "sendMessage (Ljava/lang/String;Ldev/junco/ReplyConfig;"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (TOOL, TOOL.replace("Tool", "Function"), "Tool is gone"),
        ("dev/junco/Engine : java/lang/AutoCloseable", "dev/junco/Engine", "supertypes"),
        ("abstract class dev/junco/Content ", "final class dev/junco/Content ", "modifiers"),
        ("fun cancelProcess ()V", "fun cancel ()V", "Conversation.cancelProcess"),
        ("fun cancelProcess ()V", "fun cancelProcess (Z)V", "Conversation.cancelProcess"),
        ("public final fun cancelProcess", "protected final fun cancelProcess", "cancelProcess"),
        ("getTokenCount ()I", "getTokenCount ()J", "getTokenCount"),
        ("fun regenerateAsync$default", "fun other$default", "regenerateAsync$default"),
        (TOOL_MAKER, TOOL_MAKER.replace("(", "(I"), "Tool.<init>"),
        ("ReplyConfig {\n\tpublic fun <init> ()V\n", "ReplyConfig {\n", "ReplyConfig.<init> ()V"),
        (TOOL, f"{TOOL}\tpublic abstract fun call ()V\n", "Tool.call is new"),
    ],
)
def test_a_break_of_the_sdk_is_seen(old, new, cause):
    assert any(cause in line for line in kotlin_breaks(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (TOOL, f"public final class dev/junco/More {{\n}}\n\n{TOOL}"),
        (TOOL, f"{TOOL}\tpublic final fun getMore ()Z\n"),
        ("Ldev/junco/ToolChoice;Z)V", "Ldev/junco/ToolChoice;ZI)V"),
        (SEND, f"{SEND}Z"),
    ],
)
def test_additions_to_the_sdk_pass(old, new):
    assert kotlin_breaks(old, new) == []
