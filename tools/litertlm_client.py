"""Google's own Python client, taking the steps of tests/drivers/litertlm_chat.c.

It runs with Google's package on the path: litertlm_client.py MODEL STEP... An image or a clip is
read from the file that has ".png" or ".wav" after the step's name for it.
"""

import json
import sys
from importlib import import_module
from typing import Any

lm = import_module("litert_lm")


def reply(conversation: Any, parts: list[Any], options: dict[str, str]) -> dict[str, Any]:
    penalty = options.get("penalty")
    pieces = []
    for chunk in conversation.send_message_async(
        {"role": "user", "content": parts},
        max_output_tokens=int(options["max"]) if "max" in options else None,
        repetition_penalty_config=penalty and lm.RepetitionPenaltyConfig(float(penalty)),
    ):
        message = chunk.to_json()
        pieces += [["thought", text] for text in message.get("channels", {}).values() if text]
        pieces += [["text", part["text"]] for part in message.get("content", []) if part["text"]]
    generated = conversation.get_benchmark_info().last_decode_token_count
    return {"pieces": pieces, "generated": generated}


def main() -> None:
    model, *steps = sys.argv[1:]
    lm.set_min_log_severity(lm.LogSeverity.FATAL)
    names = [step.partition("=")[0] for step in steps]
    engine = lm.Engine(
        model,
        backend=lm.Backend.CPU(thread_count=1),
        vision_backend=lm.Backend.CPU() if "image" in names else None,
        audio_backend=lm.Backend.CPU() if "audio" in names else None,
        cache_dir=":memory",
        enable_benchmark=True,
    )
    options = {"top_k": "1", "top_p": "1", "temperature": "1", "seed": "0"}
    history: list[Any] = []
    parts: list[Any] = []
    conversation = None
    for step in steps:
        name, _, value = step.partition("=")
        if name == "text":
            parts.append({"type": "text", "text": value})
        elif name == "image":
            parts.append({"type": "image", "path": value.partition(",")[2] + ".png"})
        elif name == "audio":
            parts.append({"type": "audio", "path": value + ".wav"})
        elif name == "system":
            history.append({"role": "system", "content": [{"type": "text", "text": value}]})
        elif name == "add":
            history.append({"role": value, "content": parts})
            parts = []
        elif name == "send":
            sampler = lm.SamplerConfig(
                top_k=int(options["top_k"]),
                top_p=float(options["top_p"]),
                temperature=float(options["temperature"]),
                seed=int(options["seed"]),
            )
            conversation = conversation or engine.create_conversation(
                messages=history, sampler_config=sampler
            )
            print(json.dumps(reply(conversation, parts, options)))
            parts = []
        else:
            options[name] = value
    if conversation:
        conversation.close()
    engine.close()


if __name__ == "__main__":
    main()
