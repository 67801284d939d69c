"""The inner loops of prefill on i8mm, as Android's build compiles them and llvm-mca times them."""

import pytest

import arm_cycles

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    tier = arm_cycles.compile_tier("i8mm", "clang", tmp_path_factory.mktemp("arm"))
    return arm_cycles.Program("i8mm", tier)


@pytest.mark.parametrize(("kind", "least"), [("Q4_K", 0.70), ("Q6_K", 0.55), ("Q4_0", 0.45)])
def test_the_inner_loop_keeps_its_share_of_the_peak(program, kind, least):
    loop = program.inner_loop(program.trace(kind, "tiled", (8, 512), 12))
    shares = {core: arm_cycles.loop_share("i8mm", core, loop) for core in arm_cycles.CORES["i8mm"]}
    assert all(least <= share < 1 for share in shares.values()), shares
    assert arm_cycles.count_spills(loop) == 0
