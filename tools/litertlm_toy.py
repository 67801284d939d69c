"""Writes .litertlm models whose graph is a dozen operations, with Google's builder and no torch.

It runs with that builder on the path: litertlm_toy.py FOLDER. Tokens are bytes, and the template is
ChatML. The logits are a row of a table, which is chosen:

    chat, endless   by the sum of all the tokens in the cache, so any slip in a history shows.
                    The second never ends its turn.
    thinker         by the last token. It thinks "hm" and answers with an accented letter.
    others          as in chat, in files that claim other back ends.
"""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

flatbuffers = import_module("flatbuffers")
tflite = import_module("ai_edge_litert.schema_py_generated")
builder = import_module("litert_lm_builder.litertlm_builder")
metadata = import_module("litert_lm_builder.runtime.proto.llm_metadata_pb2")

SPECIALS = ["<|im_start|>", "<|im_end|>", "<think>", "</think>"]
START, END, THINK, THOUGHT = range(256, 260)
N_VOCAB, N_ROWS, CONTEXT, PREFILL = 260, 509, 512, 32
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.content is string %}{{ m.content }}"
    "{% else %}{% for part in m.content %}{{ part.text }}{% endfor %}{% endif %}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
Array = NDArray[Any]


class Graph:
    """One signature of a TFLite model."""

    def __init__(self, model: Any, name: str) -> None:
        self.model = model
        self.body = tflite.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[], name=name)
        self.signature = tflite.SignatureDefT([], [], name, len(model.subgraphs))
        model.subgraphs.append(self.body)
        model.signatureDefs.append(self.signature)

    def tensor(self, kind: str, *shape: int, buffer: int = 0) -> int:
        name = f"{self.body.name}_{len(self.body.tensors)}"
        self.body.tensors.append(
            tflite.TensorT(list(shape), getattr(tflite.TensorType, kind), buffer, name)
        )
        return len(self.body.tensors) - 1

    def constant(self, values: Array) -> int:
        self.model.buffers.append(tflite.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        return self.tensor(
            values.dtype.name.upper(), *values.shape, buffer=len(self.model.buffers) - 1
        )

    def integers(self, *values: int) -> int:
        return self.constant(np.array(values, np.int32))

    def take(self, name: str, kind: str, *shape: int) -> int:
        tensor = self.tensor(kind, *shape)
        self.body.inputs.append(tensor)
        self.signature.inputs.append(tflite.TensorMapT(name, tensor))
        return tensor

    def give(self, name: str, tensor: int) -> None:
        self.body.outputs.append(tensor)
        self.signature.outputs.append(tflite.TensorMapT(name, tensor))

    def apply(self, operation: str, inputs: list[int], kind: str, *shape: int) -> int:
        code = getattr(tflite.BuiltinOperator, operation)
        self.model.operatorCodes.append(
            tflite.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code)
        )
        result = self.tensor(kind, *shape)
        operator = tflite.OperatorT(len(self.model.operatorCodes) - 1, inputs, [result])
        self.body.operators.append(operator)
        return result

    def reshape(self, tensor: int, kind: str, *shape: int) -> int:
        return self.apply("RESHAPE", [tensor, self.integers(*shape)], kind, *shape)


def add_signature(model: Any, name: str, n_tokens: int, table: Array | None) -> None:
    """The keys are the tokens themselves, and the values are unused."""
    g = Graph(model, name)
    tokens = g.take("tokens", "INT32", 1, n_tokens)
    positions = g.take("input_pos", "INT32", n_tokens)
    mask = g.take("mask", "FLOAT32", 1, 1, n_tokens, CONTEXT)
    keys = g.take("kv_cache_k_0", "FLOAT32", 1, 1, CONTEXT, 1)
    values = g.take("kv_cache_v_0", "FLOAT32", 1, 1, 1, CONTEXT)
    new = g.reshape(g.apply("CAST", [tokens], "FLOAT32", 1, n_tokens), "FLOAT32", 1, 1, n_tokens, 1)
    first = g.apply("SLICE", [positions, g.integers(0), g.integers(1)], "INT32", 1)
    corner = g.apply("PAD", [first, g.constant(np.array([[2, 1]], np.int32))], "INT32", 4)
    keys = g.apply("DYNAMIC_UPDATE_SLICE", [keys, new, corner], "FLOAT32", 1, 1, CONTEXT, 1)
    g.give("kv_cache_k_0", keys)
    g.give("kv_cache_v_0", g.apply("ABS", [values], "FLOAT32", 1, 1, 1, CONTEXT))
    if table is None:
        return
    row = tokens
    if len(table) == N_ROWS:
        seen = g.reshape(g.apply("EXP", [mask], "FLOAT32", 1, 1, 1, CONTEXT), "FLOAT32", 1, CONTEXT)
        total = g.apply(
            "FULLY_CONNECTED", [seen, g.reshape(keys, "FLOAT32", 1, CONTEXT), -1], "FLOAT32", 1, 1
        )
        whole = g.apply("CAST", [total], "INT32", 1, 1)
        row = g.apply("FLOOR_MOD", [whole, g.integers(N_ROWS)], "INT32", 1, 1)
    g.give("logits", g.apply("GATHER", [g.constant(table), row], "FLOAT32", 1, 1, N_VOCAB))


def write_graph(path: Path, table: Array, soc: str | None) -> None:
    model = tflite.ModelT(3, [], [], "toy", [tflite.BufferT()], signatureDefs=[], metadata=[])
    add_signature(model, f"prefill_{PREFILL}", PREFILL, None)
    add_signature(model, "decode", 1, table)
    if soc:
        stamp = b"Qualcomm".ljust(125, b"\0") + soc.encode().ljust(125, b"\0")
        model.metadata.append(tflite.MetadataT("LiteRtStamp", len(model.buffers)))
        model.buffers.append(tflite.BufferT(np.frombuffer(stamp, np.uint8)))
    flat = flatbuffers.Builder()
    flat.Finish(model.Pack(flat), b"TFL3")
    path.write_bytes(flat.Output())


def write_tokenizer(path: Path) -> None:
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = {byte: chr(byte) for byte in visible}
    letters |= {byte: chr(256 + i) for i, byte in enumerate(sorted(set(range(256)) - set(visible)))}
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [
        {"id": 256 + i, "content": text, "special": i < 2, **plain}
        for i, text in enumerate(SPECIALS)
    ]
    model = {"type": "BPE", "vocab": {letters[byte]: byte for byte in range(256)}, "merges": []}
    whole = {"added_tokens": added, "pre_tokenizer": level, "decoder": level, "model": model}
    path.write_text(json.dumps(whole))


def write_model(
    path: Path, table: Array, only: str | None = None, aux: bool = False, soc: str | None = None
) -> None:
    settings = metadata.LlmMetadata(max_num_tokens=CONTEXT, jinja_prompt_template=TEMPLATE)
    settings.stop_tokens.add().token_ids.ids.append(END)
    settings.llm_model_type.generic_model.SetInParent()
    if len(table) != N_ROWS:
        settings.supports_thinking = True
        settings.channels.add(channel_name="thought", start="<think>", end="</think>")
    with tempfile.TemporaryDirectory() as temporary, path.open("wb") as out:
        graph, tokenizer, proto = (Path(temporary) / n for n in ("a.tflite", "a.json", "a.pb"))
        write_graph(graph, table, soc)
        write_tokenizer(tokenizer)
        proto.write_bytes(settings.SerializeToString())
        file = builder.LitertLmFileBuilder()
        file.add_llm_metadata(str(proto))
        file.add_hf_tokenizer(str(tokenizer))
        file.add_tflite_model(str(graph), builder.TfLiteModelType.PREFILL_DECODE, only)
        if aux:
            file.add_tflite_model(str(graph), builder.TfLiteModelType.AUX)
        file.build(out)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir()
    endless = np.full((N_ROWS, N_VOCAB), -30, np.float32)
    letters = list(b'abcdefghijklmnopqrstuvwxyz "\\\n')
    endless[:, letters] = np.random.RandomState(1).normal(0, 2, (N_ROWS, len(letters)))
    chat = endless.copy()
    chat[::23, END] = 30
    thinker = np.zeros((N_VOCAB, N_VOCAB), np.float32)
    script = [ord("\n"), THINK, *b"hm", THOUGHT, *"Olé!".encode(), END]
    thinker[script[:-1], script[1:]] = 30
    write_model(folder / "chat.litertlm", chat)
    write_model(folder / "endless.litertlm", endless)
    write_model(folder / "thinker.litertlm", thinker)
    write_model(folder / "cpu-only.litertlm", chat, only="cpu")
    write_model(folder / "aux.litertlm", chat, aux=True)
    write_model(folder / "sm8750.litertlm", chat, aux=True, soc="SM8750")


if __name__ == "__main__":
    main()
