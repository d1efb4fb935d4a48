"""float16 where labkit handles the bits itself, against numpy."""

import numpy as np
import pytest
from support import needs_compiler

import labkit
from labkit.device import half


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
