"""--profile accounts for every matrix and layer."""

import json

import gguf

from engines import run


def test_it_counts_each_matrix_once_for_each_token(cli, tiny):
    options = ["--ids", "-p", "1,2,3,4,5", "-n", 4, "--ignore-eos", "--json"]
    result = run(cli, "run", tiny, *options, "--profile", "--temp", 0, "--speculate", "off")
    reply = json.loads(result.stdout)
    rows = {(row["phase"], row["operation"], row["types"]): row for row in reply["profile"]}
    assert len(rows) == len(reply["profile"])
    tensors = gguf.GGUFReader(tiny).tensors
    gates = [t for t in tensors if t.name.endswith(("ffn_gate.weight", "ffn_up.weight"))]
    decode = [row for row in reply["profile"] if row["phase"] == "decode"]
    mlps = [row for row in decode if row["operation"] == "ffn_gate+ffn_up"]
    assert sum(row["macs"] for row in mlps) == 3 * sum(int(t.n_elements) for t in gates)
    assert sum(row["weight_bytes"] for row in mlps) == 3 * sum(int(t.n_bytes) for t in gates)
    mixers = rows["decode", "attention", ""]["calls"] + rows["decode", "delta rule", ""]["calls"]
    assert mixers == 3 * len(gates) // 2
    assert rows["decode", "sampling", ""]["calls"] == 4
    assert [row["ms"] for row in decode] == sorted((row["ms"] for row in decode), reverse=True)
    assert result.stderr.decode().count("ffn_gate+ffn_up in Q") >= 2

    plain = json.loads(run(cli, "run", tiny, *options, "--temp", 0).stdout)
    assert "profile" not in plain
    assert plain["text"] == reply["text"]
