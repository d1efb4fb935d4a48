"""Each vector instruction in each language, against Python's own numbers."""

import functools
import math
import operator
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import LANGUAGES, needs_compiler

import labkit
from labkit import asc
from labkit.device import half

FUNCTIONS = (operator.add, operator.sub, operator.mul, operator.add, operator.mul)
LENGTH = 32


@asc.jit
def python_kernel(x, y, z, scalar, count: int):
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    z_gm.set_global_buffer(z)
    memory = asc.LocalMemAllocator()
    a = memory.alloc(asc.TPosition.VECIN, x.dtype, LENGTH)
    b = memory.alloc(asc.TPosition.VECIN, x.dtype, LENGTH)
    c = memory.alloc(asc.TPosition.VECOUT, x.dtype, 5 * LENGTH)
    asc.data_copy(a, x_gm, LENGTH)
    asc.data_copy(b, y_gm, LENGTH)
    asc.data_copy(c, z_gm, 5 * LENGTH)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.add(c, a, b, count)
    asc.sub(c[LENGTH:], a, b, count)
    asc.mul(c[2 * LENGTH :], a, b, count)
    asc.adds(c[3 * LENGTH :], a, scalar, count)
    asc.muls(c[4 * LENGTH :], a, scalar, count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(z_gm, c, 5 * LENGTH)


CPP = """
#include "kernel_operator.h"
using namespace AscendC;
constexpr uint32_t LENGTH = 32;
template <typename T>
__global__ __vector__ void kernel(__gm__ T* x, __gm__ T* y, __gm__ T* z, T scalar, int count)
{
    GlobalTensor<T> xGm, yGm, zGm;
    xGm.SetGlobalBuffer(x);
    yGm.SetGlobalBuffer(y);
    zGm.SetGlobalBuffer(z);
    LocalMemAllocator<Hardware::UB> memory;
    LocalTensor<T> a = memory.Alloc<TPosition::VECIN, T, LENGTH>();
    LocalTensor<T> b = memory.Alloc<TPosition::VECIN, T>(LENGTH);
    LocalTensor<T> c = memory.Alloc<T, 5 * LENGTH>();
    DataCopy(a, xGm, LENGTH);
    DataCopy(b, yGm, LENGTH);
    DataCopy(c, zGm, 5 * LENGTH);
    PipeBarrier<PIPE_ALL>();
    Add(c, a, b, count);
    Sub(c[LENGTH], a, b, count);
    Mul(c[2 * LENGTH], a, b, count);
    Adds(c[3 * LENGTH], a, scalar, count);
    Muls(c[4 * LENGTH], a, scalar, count);
    PipeBarrier<PIPE_ALL>();
    DataCopy(zGm, c, 5 * LENGTH);
}
"""


@functools.cache
def kernel_in(language):
    return python_kernel if language == "python" else labkit.ascendc(CPP).kernel


def stored(value, dtype):
    """A double is wide enough that rounding it again gives the correctly rounded result."""
    if dtype.startswith("int"):
        limit = 2 ** (int(dtype[3:]) - 1)
        return (value + limit) % (2 * limit) - limit
    form = {"float16": "<e", "float32": "<f"}[dtype]
    try:
        return struct.unpack(form, struct.pack(form, value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("dtype", ["float16", "float32", "int16", "int32"])
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), count=st.integers(0, LENGTH))
def test_each_instruction_on_each_type(language, dtype, seed, count):
    rng = np.random.default_rng(seed)  # any bits at all, then ordinary numbers, so that sums round
    x, y = (np.frombuffer(rng.bytes(LENGTH * 4), dtype)[:LENGTH].copy() for _ in "xy")
    x[::2], y[::2] = rng.standard_normal((2, LENGTH // 2)) * 100
    z = np.full((5, LENGTH), 7, dtype)
    kernel_in(language)[1](x, y, z, y[seed % 2], count)
    for row, function in enumerate(FUNCTIONS):
        others = y.tolist() if row < 3 else [y[seed % 2].item()] * LENGTH
        expected = [stored(function(a, b), dtype) for a, b in zip(x.tolist(), others, strict=True)]
        np.testing.assert_array_equal(z[row], expected[:count] + [7] * (LENGTH - count))


def test_a_scalar_is_rounded_to_the_element_type_first():
    x, z = np.full(LENGTH, 3, np.float16), np.zeros((5, LENGTH), np.float16)
    python_kernel[1](x, x, z, 0.1, LENGTH)
    assert z[4, 0] == stored(3 * stored(0.1, "float16"), "float16") != stored(0.3, "float16")


def test_a_type_that_the_chip_lacks_is_refused():
    x = np.zeros(LENGTH)
    with pytest.raises(labkit.KernelError, match="Add does not take float64 on Ascend910B1"):
        python_kernel[1](x, x, np.zeros((5, LENGTH)), 1.0, LENGTH)


@pytest.mark.parametrize("function", [np.add, np.subtract])
@pytest.mark.parametrize("limit", [0x7800, 0x7C00, 0x8000])
def test_quick_half_sums_have_numpys_bits(function, limit):
    rng = np.random.default_rng(0)
    magnitudes = np.arange(limit, dtype=np.uint16)
    a = np.concatenate([magnitudes, magnitudes | 0x8000]).view(np.float16)
    for b in (
        a,
        -a,
        np.roll(a, 1),
        np.roll(a, 11 * 1024),
        *(rng.permutation(a) for _ in range(20)),
    ):
        out = np.empty_like(a)
        with np.errstate(all="ignore"):
            half.add_or_subtract(function, a, b, out)
            assert out.tobytes() == function(a, b).tobytes()


def test_quick_half_sums_survive_a_processor_that_flushes_to_zero():
    torch = pytest.importorskip("torch")
    a = np.arange(4096, dtype=np.uint16).view(np.float16)
    expected, out = a + a, np.empty_like(a)
    torch.set_flush_denormal(True)
    try:
        half.add_or_subtract(np.add, a, a, out)
    finally:
        torch.set_flush_denormal(False)
    assert out.tobytes() == expected.tobytes()


@needs_compiler
def test_cpp_half_converts_as_numpy_does():
    kernel = labkit.ascendc("""
        __global__ __aicore__ void convert(float* in, half* out, float* back, int n) {
            for (int i = 0; i < n; i++) { half h = in[i]; out[i] = h; back[i] = h; }
        }""").convert
    halves = np.random.default_rng(0).integers(0, 0x7BFF, 200, np.uint16)
    low, high = (bits.view(np.float16).astype(np.float32) for bits in (halves, halves + 1))
    ties = (low + high) / 2
    edges = [0, -0.0, 2**-25, 1.1 * 2**-25, 2**-14, 65519.9, 65520, 1e9, -np.inf, np.nan]
    values = np.concatenate([edges, low, -ties, np.nextafter(ties, high)]).astype(np.float32)
    out, back = np.zeros(len(values), np.float16), np.zeros_like(values)
    kernel[1](values, out, back, len(values))
    with np.errstate(over="ignore"):
        assert out.tobytes() == values.astype(np.float16).tobytes()
    np.testing.assert_array_equal(back, out.astype(np.float32))
