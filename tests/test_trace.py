import dataclasses
import json
import pickle

import numpy as np
import pytest
from add_kernel import add
from support import PROGRAMS, needs_compiler

import labkit
from labkit import acl
from labkit.runtime import recording


def tensors(length):
    x, y = np.random.default_rng(0).standard_normal((2, length)).astype(np.float16)
    return x, y, np.zeros_like(x)


@needs_compiler
def test_both_languages_give_the_same_bytes_and_instructions():
    x, y, from_python = tensors(8 * 2048)
    from_cpp = np.zeros_like(x)
    with labkit.record() as trace:
        add[8](x, y, from_python, 2048, 128, 2048)
        labkit.ascendc(PROGRAMS / "add_classic.asc").add_custom[8](x, y, from_cpp)
    assert from_python.tobytes() == from_cpp.tobytes() == (x + y).tobytes()
    python, cpp = (
        [each._replace(where=None) for core in launch.cores for each in core.instructions()]
        for launch in trace.launches
    )
    assert python == cpp
    assert len(python) == 8 * (3 + 16 * 16)
    assert [launch.language for launch in trace.launches] == ["Python", "Ascend C"]


def test_instructions_carry_bytes_lines_and_sync_edges():
    add[2](*tensors(64), 32, 16, 32)
    (launch,) = labkit.last_trace().launches
    core = list(launch.cores[1].instructions())
    out = [each for each in core if each.pipe.name == "MTE3" and each.op == "DataCopy"]
    z = launch.tensors[2].address
    assert [each.writes for each in out] == [((z + 64, z + 96),), ((z + 96, z + 128),)]
    assert out[0].where[0].endswith("add_kernel.py")
    edges = {(core[each.after - 1].op, each.op) for each in core if each.after}
    assert edges == {("EnQue", "DeQue")}
    assert (launch.cores[1].bytes_in, launch.cores[1].bytes_out) == (128, 64)


def test_a_trace_is_plain_data():
    with labkit.record() as trace:
        acl.rt.set_device(0)
        add[1](*tensors(24), 24, 24, 0)
    assert pickle.loads(pickle.dumps(trace)) == trace
    plain = json.loads(json.dumps(dataclasses.asdict(trace)))
    assert plain["spans"][0]["name"] == "aclrtSetDevice"
    assert plain["findings"][0]["kind"] == "truncated-copy"


@pytest.mark.parametrize("values", [False, True])
def test_values_are_kept_only_on_request(values):
    x, y, z = tensors(16)
    with labkit.record(values=values) as trace:
        add[1](x, y, z, 16, 16, 0)
    kept = trace.launches[0].tensors[2]
    assert (kept.before, kept.after) == ((bytes(32), (x + y).tobytes()) if values else (None, None))


def test_past_its_cap_a_trace_keeps_totals_and_says_what_it_dropped(monkeypatch):
    monkeypatch.setattr(recording, "INSTRUCTION_CAP", 1000)
    x, y, z = tensors(4 * 200 * 16)
    add[4](x, y, z, 200 * 16, 16, 200 * 16)
    (launch,) = labkit.last_trace().launches
    kept = [len(core.records) for core in launch.cores]
    assert sum(kept) <= 1000 and min(kept) > 0
    assert (launch.totals()["Add"], launch.totals()["DataCopy"]) == (800, 2400)
    assert sum(core.bytes_out for core in launch.cores) == z.nbytes
    assert f"The other {4 * (3 + 200 * 16) - sum(kept):,} were checked" in launch.dropped()
    assert np.array_equal(z, x + y)


def test_checks_go_on_past_the_cap(monkeypatch):
    monkeypatch.setattr(recording, "INSTRUCTION_CAP", 10)
    with pytest.raises(labkit.KernelError, match=r"race.*z\[3184:3200\]"):
        add[2](*tensors(6400), 3200, 16, 3184)
