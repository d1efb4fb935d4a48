"""Instructions that change or show a core's state, and what only Ascend C can write."""

import numpy as np
import pytest
from support import LANGUAGES, findings_of, marked_line, needs_compiler, small_kernel

import labkit

X = np.arange(100, dtype=np.float32)


def run(tmp_path, language, bodies, cores=1, setup="static"):
    kernel, text = small_kernel(tmp_path, language, setup, bodies[language != "python"])
    z = np.ones(100, np.float32)
    return findings_of(kernel[cores], X, z), z, text


ATOMIC = (
    """
    asc.data_copy(a, x[core * 8], 8); asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    if core != {plain}: asc.set_atomic_add(float32)
    asc.data_copy(z, a, 8)
    asc.set_atomic_none()
    if core == {reader}: asc.data_copy(b, z, 8)""",
    """
    DataCopy(a, x[core * 8], 8); PipeBarrier<PIPE_ALL>();
    if (core != {plain}) SetAtomicAdd<float>();
    DataCopy(z, a, 8);
    DisableDmaAtomic();
    if (core == {reader}) DataCopy(b, z, 8);""",
)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(("plain", "reader"), [(9, 9), (0, 9), (2, 9), (9, 2)])
def test_atomic_writes_race_with_anything_but_each_other(tmp_path, language, plain, reader):
    bodies = [body.format(plain=plain, reader=reader) for body in ATOMIC]
    findings, z, _ = run(tmp_path, language, bodies, cores=3)
    if plain == reader:
        assert findings == [] and np.array_equal(z[:8], 1 + X[:24].reshape(3, 8).sum(axis=0))
    else:
        assert [finding.kind for finding in findings] == ["race"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_mask_register_and_counter_mode(tmp_path, language):
    bodies = (
        """
        asc.duplicate(a, 0, 64); asc.duplicate(b, 0, 64)
        asc.set_vector_mask(0, 0b101)
        asc.adds(a, a, 1, 0, 1, asc.UnaryRepeatParams(), is_set_mask=False)
        asc.set_mask_count(); asc.set_vector_mask(5)
        asc.adds(a, a, 2, 0, 99, asc.UnaryRepeatParams(), is_set_mask=False)
        asc.set_mask_norm(); asc.reset_mask()
        asc.adds(a, a, 4, 0, 1, asc.UnaryRepeatParams(), is_set_mask=False)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL); asc.data_copy(z, a, 8)""",
        """
        Duplicate(a, 0.0f, 64);
        SetVectorMask<float>(0, 0b101);
        Adds<float, false>(a, a, 1, MASK_PLACEHOLDER, 1, {});
        SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(5);
        Adds<float, false>(a, a, 2, MASK_PLACEHOLDER, 99, {});
        SetMaskNorm(); ResetMask();
        Adds<float, false>(a, a, 4, MASK_PLACEHOLDER, 1, {});
        PipeBarrier<PIPE_ALL>(); DataCopy(z, a, 8);""",
    )
    findings, z, _ = run(tmp_path, language, bodies)
    assert findings == [] and z[:8].tolist() == [7, 6, 7, 6, 6, 4, 4, 4]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_bound_queue_orders_copy_in_before_copy_out(tmp_path, language):
    bodies = (
        """
        through = asc.TQueBind(TPosition.VECIN, TPosition.VECOUT, 1)
        pipe.init_buffer(through, 1, 32)
        for at in range(0, 24, 8):
            a = through.alloc_tensor(float32); asc.data_copy(a, x[at], 8); through.enque(a)
            a = through.deque(float32); asc.data_copy(z[at], a, 8); through.free_tensor(a)
        taken = pipe.alloc_event_id(HardEvent.V_S)
        z.set_value(99, 10 * taken + pipe.fetch_event_id(HardEvent.V_S))""",
        """
        TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> through;
        pipe.InitBuffer(through, 1, 32);
        for (int at = 0; at < 24; at += 8) {
            a = through.AllocTensor<float>(); DataCopy(a, x[at], 8); through.EnQue(a);
            a = through.DeQue<float>(); DataCopy(z[at], a, 8); through.FreeTensor(a);
        }
        int taken = pipe.AllocEventID<HardEvent::V_S>();
        z.SetValue(99, 10 * taken + GetTPipePtr()->FetchEventID(HardEvent::V_S));""",
    )
    findings, z, _ = run(tmp_path, language, bodies, setup="queues")
    assert findings == [] and np.array_equal(z[:24], X[:24]) and z[99] == 1


@pytest.mark.parametrize("language", LANGUAGES)
def test_dump_tensor(tmp_path, capsys, language):
    bodies = (
        "asc.data_copy(a, x, 64); asc.dump_tensor(a, 5, 33)",
        "DataCopy(a, x, 64); DumpTensor(a, 5, 33);",
    )
    run(tmp_path, language, bodies)
    assert capsys.readouterr().out.splitlines() == [
        "[AIV Block 0] DumpTensor: desc=5, addr=0x0, data_type=float32, position=UB, dump_size=33",
        "[" + ", ".join(f"{n}.000000" for n in range(31)) + ",",
        "31.000000, 32.000000]",
    ]


@pytest.mark.parametrize(
    ("body", "spoilt"),
    [
        ("asc.reduce_sum(b, a, b, 8)", False),
        ("asc.reduce_sum(b, a, b, 9)", True),
        ("asc.block_reduce_max(b, a, 1, 64, 1, 1, 8)", False),
        ("asc.cast(b.reinterpret_cast(asc.half), a[8], asc.RoundMode.CAST_NONE, 8)", True),
        ("asc.select(b, zeros, a[8], 0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 8)", False),
        ("asc.select(b, zeros, a, a[8], asc.SelMode.VSEL_TENSOR_TENSOR_MODE, 8)", True),
    ],
)
def test_garbage_is_followed_element_by_element(tmp_path, body, spoilt):
    text = f"""
        zeros = a[56]; asc.duplicate(zeros, 0, 8); asc.duplicate(a, 1, 8)
        {body}
        b.get_value(0)"""
    findings, _, _ = run(tmp_path, "python", [text])
    assert [finding.kind for finding in findings] == ["uninitialized"] * spoilt


@needs_compiler
def test_what_only_cpp_has(tmp_path):
    body = """
        DataCopy(a, x, 64); PipeBarrier<PIPE_ALL>();
        b = a * a;
        b.SetSize(min(3, uint64_t{9}));
        b = b - a;
        ReduceRepeat<ReduceType::MAX>(b[4], a, 10, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
        b.ReinterpretCast<bfloat16_t>().SetValue(11, 1.0f + 0x1p-8f + 0x1p-10f);
        b.ReinterpretCast<uint16_t>().SetValue(10, 0);
        PipeBarrier<PIPE_ALL>(); DataCopy(z, b, 8);"""
    findings, z, _ = run(tmp_path, "cpp", [None, body])
    assert findings == [] and z[:8].tolist() == [0, 0, 2, 9, 9, 1 + 2**-7, 36, 49]


@needs_compiler
def test_assert(capsys):
    text = """#include "kernel_operator.h"
        __global__ __aicore__ void kernel(int n) {
            assert(n > 0);
            assert(n < 3, "n is %d\\n", n);  // HERE
        }"""
    kernel, line = labkit.ascendc(text).kernel, marked_line(text)
    assert findings_of(kernel[1], 1) == []
    (finding,) = findings_of(kernel[1], 4)
    assert (finding.kind, finding.where[1]) == ("crash", line)
    said = f"[AIV Block 0/1] [ASSERT] ascendc:{line}: kernel: Assertion `n < 3' failed. n is 4\n"
    assert capsys.readouterr().out == said


@needs_compiler
def test_an_instruction_is_found_by_its_arguments_and_its_name_stays_free():
    kernel = labkit.ascendc("""#include "kernel_operator.h"
        template <typename T> struct Max { T value = 2; };
        __global__ void kernel(float* out) {
            AscendC::LocalTensor<float> a(AscendC::TPosition::VECIN, 0, 8);
            Duplicate<float>(a, Max<float>().value, 8);
            ReduceSum<float>(a, a, a, 8);
            *out = a.GetValue(0);
        }""").kernel
    out = np.zeros(1, np.float32)
    kernel[1](out)
    assert out[0] == 16


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_count_can_give_way_to_the_mask_and_calls_leave_their_own_behind(tmp_path, language):
    bodies = (
        """
        asc.duplicate(a, 0, 64); asc.set_mask_count(); asc.set_vector_mask(3)
        asc.adds(a, a, 1, 1, is_set_mask=False)
        asc.add(b, a, a, 8)
        asc.adds(a, a, 2, 0, 1, asc.UnaryRepeatParams(), is_set_mask=False)
        asc.abs(b, a, 5, 1, asc.UnaryRepeatParams())
        asc.adds(a, a, 4, 0, 1, asc.UnaryRepeatParams(), is_set_mask=False)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL); asc.data_copy(z, a, 8)""",
        """
        Duplicate(a, 0, 64); SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(3);
        Adds<float, false>(a, a, 1, 1);
        Add(b, a, a, 8);
        Adds<float, false>(a, a, 2, MASK_PLACEHOLDER, 1, {});
        ReduceRepeat<ReduceType::SUM, float, float, true>(b, a, 5, 1, 1, 1, 8);
        Adds<float, false>(a, a, 4, MASK_PLACEHOLDER, 1, {});
        pipe_barrier(PIPE_ALL); DataCopy(z, a, 8);""",
    )
    findings, z, _ = run(tmp_path, language, bodies)
    assert findings == [] and z[:8].tolist() == [7, 7, 7, 6, 6, 2, 2, 2]


@pytest.mark.parametrize(
    "body",
    [
        "asc.cast(a.reinterpret_cast(asc.half), a, asc.RoundMode.CAST_NONE, 64)",
        "asc.add(a, a, a[32], 32)",
        "asc.block_reduce_sum(a, a, 1, 64, 1, 1, 8)",
    ],
)
def test_working_in_place_is_no_overlap(tmp_path, body):
    assert run(tmp_path, "python", [body])[0] == []


@needs_compiler
def test_ordinary_cpp_keeps_its_meaning():
    kernel = labkit.ascendc("""#include "kernel_operator.h"
        #include <algorithm>
        #include <cassert>
        using namespace std;
        template <typename A, typename B> A max(A, B) { return 40; }
        __global__ void kernel(float* out) {
            assert(out, "out is %p", out);
            *out = max(1, 2.0f) + min(2, 3) + min(half(0.5), 1.0f);
        }""").kernel
    out = np.zeros(1, np.float32)
    kernel[1](out)
    assert out[0] == 42.5


@pytest.mark.parametrize(
    "spoil",
    [
        "asc.data_copy(a, b[56], 8)",
        "asc.adds(a, b[56], 1, 8)",
        "asc.data_copy(a, x[96], 8)",
        "asc.data_copy_pad(a, x, asc.DataCopyExtParams(1, 4), asc.DataCopyPadExtParams())",
    ],
)
def test_bytes_that_were_defined_can_become_garbage_again(tmp_path, spoil):
    text = f"""
        asc.data_copy(a, x, 64); asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        {spoil}
        a.get_value(7)"""
    assert run(tmp_path, "python", [text])[0][-1].kind == "uninitialized"
