"""The queued, double-buffered Add that the benchmarks time, in both languages."""

from labkit import asc


@asc.jit
def python_add(
    x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress, per_core: int, tile: int
):
    offset = asc.get_block_idx() * per_core
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + offset, per_core)
    y_gm.set_global_buffer(y + offset, per_core)
    z_gm.set_global_buffer(z + offset, per_core)
    pipe = asc.TPipe()
    in_x = asc.TQue(asc.TPosition.VECIN, 2)
    in_y = asc.TQue(asc.TPosition.VECIN, 2)
    out_z = asc.TQue(asc.TPosition.VECOUT, 2)
    pipe.init_buffer(in_x, 2, tile * x.dtype.sizeof())
    pipe.init_buffer(in_y, 2, tile * y.dtype.sizeof())
    pipe.init_buffer(out_z, 2, tile * z.dtype.sizeof())
    for i in range(per_core // tile):
        x_local = in_x.alloc_tensor(x.dtype)
        y_local = in_y.alloc_tensor(y.dtype)
        asc.data_copy(x_local, x_gm[i * tile :], tile)
        asc.data_copy(y_local, y_gm[i * tile :], tile)
        in_x.enque(x_local)
        in_y.enque(y_local)

        x_local = in_x.deque(x.dtype)
        y_local = in_y.deque(y.dtype)
        z_local = out_z.alloc_tensor(z.dtype)
        asc.add(z_local, x_local, y_local, tile)
        out_z.enque(z_local)
        in_x.free_tensor(x_local)
        in_y.free_tensor(y_local)

        z_local = out_z.deque(z.dtype)
        asc.data_copy(z_gm[i * tile :], z_local, tile)
        out_z.free_tensor(z_local)


CPP_ADD = """
#include "kernel_operator.h"
using namespace AscendC;

extern "C" __global__ __aicore__ void cpp_add(GM_ADDR x, GM_ADDR y, GM_ADDR z,
                                              uint32_t perCore, uint32_t tile)
{
    GlobalTensor<half> xGm, yGm, zGm;
    xGm.SetGlobalBuffer((__gm__ half*)x + GetBlockIdx() * perCore, perCore);
    yGm.SetGlobalBuffer((__gm__ half*)y + GetBlockIdx() * perCore, perCore);
    zGm.SetGlobalBuffer((__gm__ half*)z + GetBlockIdx() * perCore, perCore);
    TPipe pipe;
    TQue<TPosition::VECIN, 2> inX, inY;
    TQue<TPosition::VECOUT, 2> outZ;
    pipe.InitBuffer(inX, 2, tile * sizeof(half));
    pipe.InitBuffer(inY, 2, tile * sizeof(half));
    pipe.InitBuffer(outZ, 2, tile * sizeof(half));
    for (uint32_t i = 0; i < perCore / tile; i++) {
        LocalTensor<half> xLocal = inX.AllocTensor<half>();
        LocalTensor<half> yLocal = inY.AllocTensor<half>();
        DataCopy(xLocal, xGm[i * tile], tile);
        DataCopy(yLocal, yGm[i * tile], tile);
        inX.EnQue(xLocal);
        inY.EnQue(yLocal);

        xLocal = inX.DeQue<half>();
        yLocal = inY.DeQue<half>();
        LocalTensor<half> zLocal = outZ.AllocTensor<half>();
        Add(zLocal, xLocal, yLocal, tile);
        outZ.EnQue(zLocal);
        inX.FreeTensor(xLocal);
        inY.FreeTensor(yLocal);

        zLocal = outZ.DeQue<half>();
        DataCopy(zGm[i * tile], zLocal, tile);
        outZ.FreeTensor(zLocal);
    }
}
"""

CPP_SCALAR_LOOP = """
#include "kernel_operator.h"
using namespace AscendC;

__global__ __aicore__ void scalar_loop(__gm__ int32_t* out, uint32_t calls)
{
    LocalTensor<int32_t> counter(TPosition::VECCALC, 0, 8);
    counter.SetValue(0, 0);
    for (uint32_t i = 0; i < calls / 2; i++) counter.SetValue(0, counter.GetValue(0) + 1);
    *out = counter.GetValue(0);
}
"""
