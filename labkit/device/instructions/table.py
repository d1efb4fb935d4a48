"""Every instruction. `asc`, the C++ headers and the manual's table are all made from this."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from labkit.device.core import FULL_MASK, Core
from labkit.device.dtypes import ARITHMETIC, FLOATS, MOVABLE, int16, int32, uint16, uint32
from labkit.device.instructions import (
    buffers,
    cast,
    copy,
    debug,
    lanes,
    queues,
    rearrange,
    reduce,
    scalar,
    select,
    sync,
)
from labkit.device.instructions.forms import Form
from labkit.device.instructions.parameters import ReduceType
from labkit.device.instructions.vector import (
    Elementwise,
    create_vec_index,
    duplicate,
    in_double,
    relu,
)
from labkit.device.source import Location

_BITWISE = (int16, uint16)
_SHIFTABLE = (int16, uint16, int32, uint32)

# In the fused forms, the product is rounded before it is added.
BINARY = (
    Elementwise("Add", np.add, ARITHMETIC),
    Elementwise("Sub", np.subtract, ARITHMETIC),
    Elementwise("Mul", np.multiply, ARITHMETIC),
    Elementwise("Div", np.divide, FLOATS),
    Elementwise("Max", np.maximum, ARITHMETIC),
    Elementwise("Min", np.minimum, ARITHMETIC),
    Elementwise("And", np.bitwise_and, _BITWISE),
    Elementwise("Or", np.bitwise_or, _BITWISE),
    Elementwise("AddRelu", lambda a, b: relu(a + b), (*FLOATS, int16)),
    Elementwise("SubRelu", lambda a, b: relu(a - b), (*FLOATS, int16)),
    Elementwise("MulAddDst", lambda d, a, b: a * b + d, FLOATS, reads_dst=True, widens=True),
    Elementwise("FusedMulAdd", lambda d, a, b: a * d + b, FLOATS, reads_dst=True),
    Elementwise("FusedMulAddRelu", lambda d, a, b: relu(a * d + b), FLOATS, reads_dst=True),
)
UNARY = (
    Elementwise("Abs", np.abs, FLOATS),
    Elementwise("Relu", relu, (*FLOATS, int32)),
    Elementwise("Exp", in_double(np.exp), FLOATS),
    Elementwise("Ln", in_double(np.log), FLOATS),
    Elementwise("Sqrt", np.sqrt, FLOATS),
    Elementwise("Rsqrt", in_double(lambda a: 1 / np.sqrt(a)), FLOATS),
    Elementwise("Reciprocal", np.reciprocal, FLOATS),
    Elementwise("Not", np.invert, _BITWISE),
)
_with_scalar = partial(Elementwise, has_scalar=True)
WITH_SCALAR = (
    _with_scalar("Adds", np.add, ARITHMETIC),
    _with_scalar("Muls", np.multiply, ARITHMETIC),
    _with_scalar("Maxs", np.maximum, ARITHMETIC),
    _with_scalar("Mins", np.minimum, ARITHMETIC),
    _with_scalar("ShiftLeft", np.left_shift, _SHIFTABLE),
    _with_scalar("ShiftRight", np.right_shift, _SHIFTABLE),
    _with_scalar("LeakyRelu", lambda a, slope: np.where(a > 0, a, a * slope), FLOATS),
    _with_scalar("Axpy", lambda d, a, factor: a * factor + d, FLOATS, reads_dst=True, widens=True),
)

NEW_NAMES = {
    "CompareScalar": "Compares",
    "FusedMulAddRelu": "MulAddRelu",
    "SetAtomicNone": "DisableDmaAtomic",
}
"""C++ has both. The reductions' new names take a template argument, and are forms of their own."""

_PYTHON_NAMES = {"And": "bitwise_and", "Or": "bitwise_or", "Not": "bitwise_not"}
_ANY = "any"
_PAIR = "dst: Local<T>, src: Local<T>"
_COUNT = "count: int32_t"
_REPEATS = "mask: Mask, repeat_times: uint8_t"
_SOURCE_STRIDES = "dst_rep_stride: uint16_t, src_blk_stride: uint16_t, src_rep_stride: uint16_t"


def _form(name: str, signature: str, run: Callable[..., Any], dtypes: Any) -> Form:
    python = _PYTHON_NAMES.get(name) or re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    return Form(name, signature, run, dtypes, python)


def _vector(
    name: str,
    operands: str,
    params: str,
    run: Callable[..., Any],
    dtypes: Any,
    by_count: Any = None,
) -> Iterator[Form]:
    """The form with a count, and the form with a mask."""
    count = "count: Count" if operands.endswith("src: Local<T>, scalar: T") else _COUNT
    yield _form(name, f"{operands}, {count}", by_count or run, dtypes)
    yield _form(name, f"{operands}, {_REPEATS}, {params}", run, dtypes)


def _elementwise() -> Iterator[Form]:
    binary, unary = "repeat_params: BinaryRepeatParams", "repeat_params: UnaryRepeatParams"
    for op in (*BINARY, *UNARY, *WITH_SCALAR):
        kind = "U" if op.widens else "T"
        if op in BINARY:
            operands = f"dst: Local<T>, src0: Local<{kind}>, src1: Local<{kind}>"
            quick = op.run_binary if isinstance(op.function, np.ufunc) else None
            yield from _vector(op.name, operands, binary, op.run, op.dtypes, quick)
        else:
            operands = f"dst: Local<T>, src: Local<{kind}>" + f", scalar: {kind}" * op.has_scalar
            yield from _vector(op.name, operands, unary, op.run, op.dtypes)
    operands = "dst: Local<T>, src: Local<U>, round_mode: RoundMode"
    yield from _vector("Cast", operands, unary, cast.cast, "see below")
    for name, other, params in (
        ("Compare", "src1: Local<T>", binary),
        ("CompareScalar", "src1_scalar: T", unary),
    ):
        operands = f"dst: Local<U>, src0: Local<T>, {other}, cmp_mode: CMPMODE"
        yield from _vector(name, operands, params, select.compare, select.COMPARABLE)
    for other in ("Local<T>", "T"):
        operands = f"dst: Local<T>, sel_mask: Local<U>, src0: Local<T>, src1: {other}"
        yield from _vector(
            "Select", f"{operands}, sel_mode: SELMODE", binary, select.select, FLOATS
        )


def _movement() -> Iterator[Form]:
    routes = [
        f"dst: {dst}<T>, src: {src}<T>"
        for dst, src in (("Local", "Global"), ("Global", "Local"), ("Local", "Local"))
    ]
    for route in routes:
        yield _form("DataCopy", f"{route}, count: uint32_t", copy.data_copy, _ANY)
        yield _form(
            "DataCopy", f"{route}, repeat_params: DataCopyParams", copy.data_copy_rows, _ANY
        )
    for rows, pads in (("Params", "PadParams"), ("ExtParams", "PadExtParams<T>")):
        params = f"data_copy_params: DataCopy{rows}"
        copy_in = f"{routes[0]}, {params}, pad_params: DataCopy{pads}"
        yield _form("DataCopyPad", copy_in, copy.data_copy_pad, _ANY)
        yield _form("DataCopyPad", f"{routes[1]}, {params}", copy.data_copy_pad, _ANY)
    signature = f"{_PAIR}, mask: Mask, repeat_time: uint8_t, repeat_params: CopyRepeatParams"
    yield _form("Copy", signature, Elementwise("Copy", np.copy, MOVABLE).run, MOVABLE)
    strides = "dst_block_stride: uint16_t, dst_repeat_stride: uint8_t"
    yield from _vector("Duplicate", "dst: Local<T>, scalar: T", strides, duplicate, MOVABLE)
    operands = "dst: Local<T>, first_value: T"
    yield from _vector("CreateVecIndex", operands, strides, create_vec_index, ARITHMETIC)
    operands = "dst: Local<T>, src0: Local<T>, repeat_times: uint8_t"
    yield _form("Brcb", f"{operands}, repeat_params: BrcbRepeatParams", rearrange.brcb, MOVABLE)
    operands = f"{_PAIR}, src_offset: Local<uint32_t>, src_base: uint32_t"
    yield from _vector("Gather", operands, "dst_rep_stride: uint16_t", rearrange.gather, MOVABLE)
    yield _form("Transpose", _PAIR, rearrange.transpose, rearrange.TRANSPOSABLE)


def _of_kind(run: Callable[..., None], kind: ReduceType, swapped: bool = False) -> Any:
    """The old names have the kind in the name, and some take the repeats before the mask."""

    def reduction(
        core: Core, where: Location, dst: Any, src: Any, a: Any, b: Any, *rest: Any
    ) -> None:
        run(core, where, kind, dst, src, *((b, a) if swapped else (a, b)), *rest)

    return reduction


def _reductions() -> Iterator[Form]:
    mask_first = f"{_PAIR}, mask: Mask, repeat_time: uint8_t, {_SOURCE_STRIDES}"
    order = ", order: ReduceOrder = ORDER_VALUE_INDEX"
    for kind in ReduceType:
        word, extreme = kind.name.title(), kind != ReduceType.SUM
        run = _of_kind(reduce.reduce_repeat, kind)
        yield _form(f"WholeReduce{word}", mask_first + order * extreme, run, FLOATS)
        signature = f"{_PAIR}, repeat: uint8_t, mask: Mask, {_SOURCE_STRIDES}"
        run = _of_kind(reduce.reduce_blocks, kind, swapped=True)
        yield _form(f"BlockReduce{word}", signature, run, FLOATS)
        count = _COUNT if extreme else "count: Count"
        for extent in (count, "mask: Mask, repeat_time: int32_t, src_rep_stride: uint16_t"):
            signature = f"{_PAIR}, shared_tmp_buffer: Local<T>, {extent}"
            signature += ", cal_index: bool = false" * extreme
            yield _form(f"Reduce{word}", signature, _of_kind(reduce.reduce_all, kind), FLOATS)
    signature = f"{_PAIR}, repeat_time: uint8_t, mask: Mask, {_SOURCE_STRIDES}"
    run = _of_kind(reduce.reduce_pairs, ReduceType.SUM, swapped=True)
    yield _form("PairReduceSum", signature, run, FLOATS)
    newer: dict[str, Callable[..., None]] = {
        "ReduceRepeat": reduce.reduce_repeat,
        "ReduceDataBlock": reduce.reduce_blocks,
        "ReducePairElem": reduce.reduce_pairs,
    }
    for name, run in newer.items():
        signature = mask_first.replace("src: Local<T>", "src: Local<U>") + order * (
            name == "ReduceRepeat"
        )
        yield Form(name, signature, run, FLOATS, template="ReduceType Kind")


def _state() -> Iterator[Form]:
    yield _form("SetMaskCount", "", partial(lanes.set_mask_mode, True), "")
    yield _form("SetMaskNorm", "", partial(lanes.set_mask_mode, False), "")
    yield _form("ResetMask", "", partial(lanes.set_vector_mask, mask=FULL_MASK), "")
    yield _form("SetAtomicNone", "", partial(copy.set_atomic, None), "")
    for memory in ("Local", "Global"):
        signature = f"tensor: {memory}<T>, desc: uint32_t, dump_size: uint32_t"
        yield _form("DumpTensor", signature, debug.dump_tensor, _ANY)


FORMS = (*_movement(), *_elementwise(), *_reductions(), *_state())

# These are methods, or take template arguments, so each language spells them out by hand.
BY_HAND: dict[str, Callable[..., Any]] = {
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
    "FetchEventID": sync.fetch_event_id,
    "AllocEventID": sync.alloc_event_id,
    "ReleaseEventID": sync.release_event_id,
    "SetVectorMask": lambda core, where, *words: lanes.set_vector_mask(
        core, where, words if words[1:] else words[0]
    ),
    "SetAtomicAdd": partial(copy.set_atomic, np.add),
    "SetAtomicMax": partial(copy.set_atomic, np.maximum),
    "SetAtomicMin": partial(copy.set_atomic, np.minimum),
    "GetValue": scalar.get_value,
    "SetValue": scalar.set_value,
    "RawAccess": scalar.raw_access,
    "GlobalVariable": scalar.global_variable,
    "printf": debug.printf,
    "assert": debug.failed_assert,
}
