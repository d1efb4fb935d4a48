"""Element-wise arithmetic on the vector pipe."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from labkit.device import half
from labkit.device.access import touch_local
from labkit.device.core import Core
from labkit.device.dtypes import DataType, float16, float32, int16, int32
from labkit.device.findings import Kind
from labkit.device.instructions.operands import check_operands
from labkit.device.pipes import V
from labkit.device.source import Location
from labkit.device.tensor import Tensor
from labkit.device.trace import ByteRange

_ADDITIVE = (np.add, np.subtract)


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    function: np.ufunc
    dtypes: tuple[DataType, ...] = (float16, float32, int16, int32)

    def _check(self, core: Core, where: Location, count: int, *tensors: Tensor) -> int:
        count = check_operands(core, where, self.name, count, *tensors)
        if (dtype := tensors[0].dtype) not in self.dtypes:
            takes = ", ".join(each.name for each in self.dtypes)
            message = f"{self.name} does not take {dtype} on {core.run.launch.soc}, only {takes}"
            fix = "numpy makes float64 and int64 by default: convert with astype"
            raise core.fatal(Kind.BAD_ARGUMENT, where, message, fix if dtype.size == 8 else "")
        return count

    def _touch(
        self,
        core: Core,
        where: Location,
        dst: Tensor,
        sources: tuple[Tensor, ...],
        count: int,
        scalar: float | None = None,
    ) -> None:
        """Issue the instruction, check its accesses, and pass undefined elements on to `dst`."""
        dtype, start = dst.dtype, dst._address
        nbytes = count * dtype.size
        end = start + nbytes
        reads: tuple[ByteRange, ...] = ()
        for source in sources:
            reads += ((source._address, source._address + nbytes),)
        access = core.issue(self.name, V, where, scalar, dtype.name, ((start, end),), reads)
        if not nbytes:
            return
        core.bytes_written += nbytes
        undefined = core.ub.undefined
        all_defined = True
        for source in sources:
            origin = source._address
            touch_local(core, access, source, origin + nbytes, False)
            if undefined.find(1, origin, origin + nbytes) >= 0:
                all_defined = False
            if origin != start and -nbytes < origin - start < nbytes:
                message = f"the destination of {self.name} overlaps a source in part"
                fix = "they must be the very same elements, or lie apart"
                core.report(Kind.BAD_ARGUMENT, where, message, fix)
        touch_local(core, access, dst, end, True)
        if all_defined:
            core.ub.define(start, end)
        else:
            shadow = np.frombuffer(undefined, np.uint8)
            spoilt = np.any([shadow[a:b].reshape(count, -1) for a, b in reads], axis=(0, 2))
            shadow[start:end] = np.repeat(spoilt, dtype.size)


class Binary(Operation):
    """`dst[i] = function(src0[i], src1[i])`"""

    def run(
        self, core: Core, where: Location, dst: Tensor, src0: Tensor, src1: Tensor, count: int
    ) -> None:
        dtype = dst.dtype
        sound = dtype is src0.dtype is src1.dtype and dtype in self.dtypes
        if not sound or type(count) is not int or count < 0:
            count = self._check(core, where, count, dst, src0, src1)
        self._touch(core, where, dst, (src0, src1), count)
        elements, size = core.ub.elements[dtype], dtype.size
        out, a, b = dst._address // size, src0._address // size, src1._address // size
        operands = elements[a : a + count], elements[b : b + count], elements[out : out + count]
        if count >= half.WORTHWHILE_ELEMENTS and dtype is float16 and self.function in _ADDITIVE:
            half.add_or_subtract(self.function, *operands)
        else:
            self.function(*operands)


class WithScalar(Operation):
    """`dst[i] = function(src[i], scalar)`, with the scalar first rounded to the element type."""

    def run(
        self, core: Core, where: Location, dst: Tensor, src: Tensor, scalar: float, count: int
    ) -> None:
        count = self._check(core, where, count, dst, src)
        if not isinstance(scalar, Real):
            message = f"{self.name} takes a number as its scalar, not a {type(scalar).__name__}"
            fix = f"for two tensors, use {self.name[:-1]}"
            raise core.fatal(Kind.BAD_ARGUMENT, where, message, fix)
        dtype = dst.dtype
        value = dtype.convert(scalar)
        self._touch(core, where, dst, (src,), count, value.item())
        elements = core.ub.elements[dtype]
        out, a = dst._address // dtype.size, src._address // dtype.size
        self.function(elements[a : a + count], value, elements[out : out + count])


ADD = Binary("Add", np.add)
SUB = Binary("Sub", np.subtract)
MUL = Binary("Mul", np.multiply)
ADDS = WithScalar("Adds", np.add)
MULS = WithScalar("Muls", np.multiply)

OPERATIONS: tuple[Binary | WithScalar, ...] = (ADD, SUB, MUL, ADDS, MULS)
