"""Google's own benchmark of a .litertlm model on the CPU, as JSON.

It runs with Google's package on the path: litertlm_bench.py MODEL THREADS PREFILL DECODE
"""

import json
import sys
import tempfile
from importlib import import_module

lm = import_module("litert_lm")


def main() -> None:
    model, *numbers = sys.argv[1:]
    threads, n_prefill, n_decode = map(int, numbers)
    lm.set_min_log_severity(lm.LogSeverity.FATAL)
    with tempfile.TemporaryDirectory() as cache:
        benchmark = lm.Benchmark(
            model,
            backend=lm.Backend.CPU(thread_count=threads),
            prefill_tokens=n_prefill,
            decode_tokens=n_decode,
            cache_dir=cache,
        )
        runs = [benchmark.run() for _ in range(2)]  # the first fills the cache of packed weights
    prefill = max(run.last_prefill_tokens_per_second for run in runs)
    decode = max(run.last_decode_tokens_per_second for run in runs)
    print(json.dumps({"prefill_tok_s": prefill, "decode_tok_s": decode}))


if __name__ == "__main__":
    main()
