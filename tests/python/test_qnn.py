"""The qnn route on Qualcomm's emulated NPU, and its ONNX files, against float64."""

import json
import platform
import sys

import numpy as np
import pytest
from gguf import GGMLQuantizationType as TensorType

import qnn_assets
from engines import ROOT, run
from qnn_graphs import Graph, Matrix, matrix
from test_tensor_types import FLOATS, SCALES

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulator is for x86")

UNSUPPORTED = 4
# fp16 rounds to 2.8e-4 of a value on average, a few times over for one product.
PRODUCT_TOLERANCE, MLP_TOLERANCE = 8e-4, 1.5e-3


def mlp(kinds, width, hidden, curve, rng, n_tokens=8, size=1.0, **gains):
    shapes = (hidden, width), (hidden, width), (width, hidden)
    matrices = [matrix(kind, *shape, rng) for kind, shape in zip(kinds, shapes, strict=True)]
    return Graph(rng.normal(0, size, (n_tokens, width)), matrices, curve, **gains)


def sweep(curve):
    """An MLP that gives the curve itself, from -16000 to 16000."""
    sizes = np.geomspace(1e-2, 16000, 512).astype(np.float16)
    gates = np.concatenate([-sizes, sizes]).reshape(32, 32)
    picks = np.eye(32, 64), np.eye(32, 64, 32), np.eye(32)
    matrices = [Matrix(TensorType.F32, pick.astype(np.float32)) for pick in picks]
    return Graph(np.hstack([gates, np.ones_like(gates)]), matrices, curve)


def make_graphs():
    rng = np.random.default_rng(0)
    graphs = {}
    for kind in *FLOATS, *SCALES:
        # The last one's scales are below fp16's normal range.
        matrices = [
            matrix(kind, 64, 256, rng),
            matrix(kind, 4, 256, rng, biased=True),
            matrix(kind, 33, 256, rng, sigma=2e-4),
        ]
        graphs[kind] = Graph(rng.normal(0, 4, (16, 256)), matrices)
    mixed = [matrix(kind, 32, 512, rng) for kind in ("Q4_K", "Q2_K", "Q5_K", "Q6_K")]
    graphs["mixed"] = Graph(rng.normal(0, 1, (64, 512)), mixed)
    graphs["one-scale"] = Graph(rng.normal(0, 1, (64, 32)), [matrix("Q4_0", 1, 32, rng)])
    graphs["silu"] = mlp(["Q4_K", "Q4_K", "Q6_K"], 256, 512, "silu", rng)
    graphs["gelu"] = mlp(["Q4_0", "Q8_0", "Q4_1"], 64, 96, "gelu", rng, size=4)
    graphs["gains"] = mlp(["Q5_K"] * 3, 256, 256, "gelu", rng, size=8, gate_gain=16, up_gain=0.125)
    graphs["far-gains"] = mlp(["F16"] * 3, 64, 64, "silu", rng, size=2**-7, gate_gain=2**17)
    graphs["sweep-silu"], graphs["sweep-gelu"] = sweep("silu"), sweep("gelu")
    return graphs


GRAPHS = make_graphs()
SMALL = {"gelu": GRAPHS["gelu"]}


def tolerance(graph):
    return PRODUCT_TOLERANCE if graph.curve == "linear" else MLP_TOLERANCE


@pytest.fixture(scope="module")
def qnn(driver):
    def call(folder, graphs, soc="SM8650", engines=1, copies=1, libraries=None, **options):
        lines = "".join(graph.write(folder / name) for name, graph in graphs.items())
        libraries = qnn_assets.library_folders() if libraries is None else libraries
        command = driver("run_qnn"), soc, engines, copies, *libraries
        return run(*command, stdin=lines.encode(), cwd=folder, **options)

    return call


def reports(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def failure(result):
    status, _, message = result.stderr.decode().partition(": ")
    assert message.count("\n") == 1
    return int(status), message


@pytest.fixture(scope="module", params=["SM8650", "SM8750"])
def emulated(request, qnn, tmp_path_factory):
    """The chip, a folder with the results of every graph, and the driver's own."""
    folder = tmp_path_factory.mktemp(request.param)
    home = folder / "home"
    home.mkdir()
    env = {"HOME": home, "XDG_CACHE_HOME": home, "TMPDIR": home, "ORT_DISABLE_TELEMETRY": 0}
    return request.param, folder, qnn(folder, GRAPHS, request.param, env=env)


@pytest.mark.parametrize("name", GRAPHS)
def test_the_emulator_gives_the_right_numbers(emulated, name):
    errors = GRAPHS[name].errors(emulated[1] / name)
    print(" ".join(f"{error:.1e}" for error in errors))
    assert all(error < tolerance(GRAPHS[name]) for error in errors)


@pytest.mark.parametrize("name", ["sweep-silu", "sweep-gelu"])
def test_a_curve_holds_at_every_size(emulated, name):
    values = np.fromfile(emulated[1] / name / "y0-0", np.float32)
    gates = GRAPHS[name].x[:, :32].ravel().astype(np.float64)
    bounds = 1e-3 * np.minimum(abs(gates), 16)
    assert np.all(abs(values - GRAPHS[name].expected()[0].ravel()) <= bounds)


def test_the_route_says_what_it_is(emulated):
    soc, _, result = emulated
    route = reports(result)[0]
    assert route["name"] == f"Hexagon v{75 if soc == 'SM8650' else 79} ({soc}), emulated"
    assert route["is_emulated"]
    assert route["version"].startswith(f"{soc}, HTP 5.51.0")


def test_nothing_is_printed_and_telemetry_leaves_no_file(emulated):
    _, folder, result = emulated
    assert result.stderr == b""
    assert len(reports(result)) == 1 + len(GRAPHS)
    assert not list((folder / "home").iterdir())
    assert {path.name for path in folder.iterdir()} == {"home", *GRAPHS}


@pytest.mark.parametrize("soc", ["SM8450", "SM8475", "sm8550", "SM8850-AC"])
def test_the_other_chips_of_the_table_take_4_and_8_bits(qnn, tmp_path, soc):
    assert soc[:6].upper() in reports(qnn(tmp_path, SMALL, soc))[0]["name"]
    assert SMALL["gelu"].errors(tmp_path / "gelu")[0] < MLP_TOLERANCE


def test_the_files_give_the_right_numbers_in_onnx_runtime(qnn, tmp_path):
    qnn(tmp_path, GRAPHS, engines=0)
    script = """
import pathlib, numpy, onnxruntime
for folder in pathlib.Path().iterdir():
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    x = numpy.fromfile(folder / "x", numpy.float32).reshape(session.get_inputs()[0].shape)
    for port, y in zip(session.get_outputs(), session.run(None, {"x": x})):
        assert list(y.shape) == port.shape
        y.tofile(folder / f"{port.name}-cpu")
"""
    env = {"PYTHONPATH": qnn_assets.onnxruntime(), "ORT_DISABLE_TELEMETRY": 1}
    run(sys.executable, "-c", script, cwd=tmp_path, env=env)
    for name, graph in GRAPHS.items():
        assert all(error < 3e-6 for error in graph.errors(tmp_path / name, "cpu")), name


def test_engines_share_a_process(qnn, tmp_path):
    graphs = {name: GRAPHS[name] for name in ("gelu", "Q4_K", "F16")}
    qnn(tmp_path, graphs, engines=3, copies=2)
    for name, graph in graphs.items():
        for engine in "012":
            assert all(error < tolerance(graph) for error in graph.errors(tmp_path / name, engine))


def test_a_refused_operation_is_named(qnn, tmp_path):
    qnn(tmp_path, SMALL, engines=0)
    model = (tmp_path / "gelu/model.onnx").read_bytes()
    assert model.count(b"\x04Tanh") == 1
    (tmp_path / "gelu/foreign.onnx").write_bytes(model.replace(b"\x04Tanh", b"\x04Cosh"))
    status, message = failure(qnn(tmp_path, SMALL, status=1))
    assert status == UNSUPPORTED
    assert "refuses Cosh;" in message


def test_a_truncated_program_is_an_error(qnn, tmp_path):
    qnn(tmp_path, SMALL, copies=0)
    (code,) = (tmp_path / "gelu/compiled-0").glob("*.bin")
    code.write_bytes(code.read_bytes()[:5000])
    assert "could not load a compiled graph" in failure(qnn(tmp_path, SMALL, status=1))[1]


@pytest.mark.parametrize(
    ("kept", "missing"), [(0, "libonnxruntime_providers_qnn.so"), (1, "libonnxruntime.so")]
)
def test_a_missing_library_is_named(qnn, tmp_path, kept, missing):
    libraries = [qnn_assets.library_folders()[kept]]
    status, message = failure(qnn(tmp_path, {}, libraries=libraries, status=1))
    assert status == UNSUPPORTED
    assert message.startswith(f"{missing} was not found")
    assert "--lib-dir" in message


@pytest.mark.parametrize(
    "name", ["libonnxruntime.so.1", "libonnxruntime_providers_qnn.so", "libQnnHtp.so"]
)
def test_a_damaged_library_is_named(qnn, tmp_path, name):
    (tmp_path / name).write_text("not a library")
    libraries = [".", *qnn_assets.library_folders()]
    assert str(tmp_path / name) in failure(qnn(tmp_path, {}, libraries=libraries, status=1))[1]


def test_the_fingerprint_follows_the_chip_and_the_libraries(qnn, tmp_path):
    core, plugin = qnn_assets.library_folders()
    env = {"LD_LIBRARY_PATH": f"{core}:{plugin}"}
    (tmp_path / "libonnxruntime.so").symlink_to(next(core.glob("libonnxruntime.so.*")))
    routes = [
        reports(result)[0]
        for result in (
            qnn(tmp_path, {}),
            qnn(tmp_path, {}, libraries=[], env=env),
            qnn(tmp_path, {}, libraries=[tmp_path, plugin]),
            qnn(tmp_path, {}, "SM8750"),
        )
    ]
    usual, searched, moved, other_chip = (route["fingerprint"] for route in routes)
    assert usual == searched
    assert len({usual, moved, other_chip}) == 3
    assert routes[0]["version"] == routes[2]["version"] != routes[3]["version"]


@pytest.mark.parametrize("soc", ["-", "SM86500"])
def test_the_emulator_needs_a_chip_that_it_knows(qnn, tmp_path, soc):
    status, message = failure(qnn(tmp_path, {}, soc, status=1))
    assert status == UNSUPPORTED
    assert "--soc" in message


FAKE_DRIVER = r"""
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
static int newest;
void *rpcmem_alloc(int heap, unsigned flags, int size) {
    fprintf(stderr, "take %d\n", size);
    newest = memfd_create("rpcmem", 0);
    if (ftruncate(newest, size) != 0) return NULL;
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, newest, 0);
}
int rpcmem_to_fd(void *buffer) { return newest; }
void rpcmem_free(void *buffer) { fputs("free\n", stderr); }
#ifdef RECENT
void remote_register_buf_attr2(void) {}
#endif
"""


@pytest.mark.parametrize(
    ("age", "calls"), [("RECENT", b"take 2048\ntake 2048\nfree\nfree\n"), ("OLD", b"")]
)
def test_shared_buffers_are_tried_and_a_refusal_means_copies(qnn, tmp_path, age, calls):
    """With a phone's allocator the route offers its buffers, which the emulator cannot take."""
    library = tmp_path / "libcdsprpc.so"
    run("cc", "-shared", "-fPIC", f"-D{age}", "-xc", "-", "-o", library, stdin=FAKE_DRIVER.encode())
    result = qnn(tmp_path, SMALL, copies=2, env={"LD_LIBRARY_PATH": tmp_path})
    assert result.stderr == calls
    assert reports(result)[1]["copies"]
    assert SMALL["gelu"].errors(tmp_path / "gelu")[0] < MLP_TOLERANCE


def check_costs(result, copies):
    """Every peak, from before the libraries were loaded, against what a plan would allow."""
    route, *graphs = reports(result)
    allowed = route["start"] + route["fixed"]
    for graph in graphs:
        held, loading, compiling = graph["costs"]
        assert graph["start"] + graph["compiling"] <= allowed + compiling
        assert graph["running"] <= allowed + (copies - 1) * held + loading
        allowed += copies * held
        assert graph["end"] <= allowed
    return graphs


@pytest.mark.slow
def test_compiling_and_loading_at_true_widths_stay_within_the_costs(qnn, tmp_path):
    rng = np.random.default_rng(1)
    graphs = {
        "first": SMALL["gelu"],  # which pays for what is done only once
        "mlp": mlp(["Q4_K", "Q4_K", "Q6_K"], 4096, 2048, "silu", rng, n_tokens=64),
    }
    _, big = check_costs(qnn(tmp_path, graphs), copies=1)
    held, loading, compiling = big["costs"]
    assert compiling / 1.5 < big["compiling"] <= compiling
    assert loading / 1.5 < big["loading"] <= loading
    assert held / 1.5 < (tmp_path / "mlp/compiled-0/graph_qnn.bin").stat().st_size < held
    assert graphs["mlp"].errors(tmp_path / "mlp")[0] < MLP_TOLERANCE


@pytest.mark.slow
def test_forty_programs_stay_within_the_costs(qnn, tmp_path):
    check_costs(qnn(tmp_path, SMALL, copies=40), copies=40)


@pytest.mark.slow
def test_the_declarations_match_onnx_runtimes_header():
    source = r"""
#include <onnxruntime_c_api.h>
#include "backends/npu/qnn_api.h"
#define SAME(a, b) _Static_assert((int)(a) == (int)(b), #a);
#define CHECK(place, name, result, ...) SAME(offsetof(OrtApi, name), place * sizeof(void *)) \
    SAME(_Generic(((OrtApi *)0)->name, result(*)(__VA_ARGS__): 1, default: 0), 1)
JN_ORT_FUNCTIONS(CHECK)
SAME(JN_ORT_VERSION, ORT_API_VERSION)
SAME(JN_ORT_LOG_ERRORS, ORT_LOGGING_LEVEL_ERROR)
SAME(JN_ORT_NO_REWRITING, ORT_DISABLE_ALL)
SAME(JN_ORT_FLOAT, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
SAME(JN_ORT_HARDWARE_CPU, OrtHardwareDeviceType_CPU)
SAME(JN_ORT_HARDWARE_NPU, OrtHardwareDeviceType_NPU)
SAME(JN_ORT_HOST_ACCESSIBLE, OrtDeviceMemoryType_HOST_ACCESSIBLE)
SAME(offsetof(jn_ort_base, table), offsetof(OrtApiBase, GetApi))
SAME(offsetof(jn_ort_base, release), offsetof(OrtApiBase, GetVersionString))
"""
    folders = f"-I{qnn_assets.headers()}", f"-I{ROOT / 'src'}"
    run("cc", "-fsyntax-only", *folders, "-xc", "-", stdin=source.encode())
