"""The same Add for Triton's interpreter: one program instance per tile."""

import os

os.environ["TRITON_INTERPRET"] = "1"

import triton
import triton.language as tl


@triton.jit
def _add(x, y, z, tile: tl.constexpr):
    offsets = tl.program_id(0) * tile + tl.arange(0, tile)
    tl.store(z + offsets, tl.load(x + offsets) + tl.load(y + offsets))


def triton_add(x, y, z, tile):
    _add[(x.numel() // tile,)](x, y, z, tile)
