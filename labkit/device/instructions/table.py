"""Every instruction, under the name by which a compiled kernel asks for it."""

from collections.abc import Callable
from typing import Any

from labkit.device.instructions import buffers, copy, debug, queues, scalar, sync, vector

INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    "TPipe": buffers.create_pipe,
    "TPipe.Destroy": buffers.destroy_pipe,
    "TPipe.Reset": buffers.reset_pipe,
    "InitQueue": buffers.init_queue,
    "InitTBuf": buffers.init_tbuf,
    "TBuf.Get": buffers.get_tbuf,
    "StaticTensor": buffers.static_tensor,
    "LocalMemAllocator": buffers.create_allocator,
    "LocalMemAllocator.Alloc": buffers.allocate_next,
    "GetSize": buffers.size_of,
    "AllocTensor": queues.alloc_tensor,
    "EnQue": queues.enque,
    "DeQue": queues.deque,
    "FreeTensor": queues.free_tensor,
    "GetTensorCountInQue": queues.count_waiting,
    "HasIdleBuffer": queues.has_idle_buffer,
    "SetFlag": sync.set_flag,
    "WaitFlag": sync.wait_flag,
    "PipeBarrier": sync.pipe_barrier,
    "DataCopy": copy.data_copy,
    "GetValue": scalar.get_value,
    "SetValue": scalar.set_value,
    "RawAccess": scalar.raw_access,
    "printf": debug.printf,
    **{op.name: op.run for op in vector.OPERATIONS},
}
