"""`asc.runtime.config`: choosing the chip."""

from enum import Enum

from labkit.device.soc import find_soc
from labkit.runtime import devices, state
from labkit.runtime.python_launch import reporting

__all__ = ["Backend", "KernelType", "Platform", "set_platform"]


class Backend(Enum):
    """Both are the emulated device here."""

    Model = "Model"
    NPU = "NPU"


class Platform(Enum):
    """The chips that pyasc knows. `set_platform` refuses those that labkit has no table for."""

    Ascend910B1 = "Ascend910B1"
    Ascend910B2 = "Ascend910B2"
    Ascend910B2C = "Ascend910B2C"
    Ascend910B3 = "Ascend910B3"
    Ascend910B4 = "Ascend910B4"
    Ascend910B4_1 = "Ascend910B4-1"
    Ascend910_9362 = "Ascend910_9362"
    Ascend910_9372 = "Ascend910_9372"
    Ascend910_9381 = "Ascend910_9381"
    Ascend910_9382 = "Ascend910_9382"
    Ascend910_9391 = "Ascend910_9391"
    Ascend910_9392 = "Ascend910_9392"


class KernelType(Enum):
    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX_AIV_HARD_SYNC = 2
    MIX_AIC_HARD_SYNC = 3
    MIX_AIV_1_0 = 4
    MIX_AIC_1_0 = 5
    MIX_AIC_1_1 = 6
    MIX_AIC_1_2 = 7


def set_platform(
    backend: Backend | str,
    soc_version: Platform | str | None = None,
    device_id: int | None = None,
    check: bool = True,
) -> None:
    """With no `soc_version`, the chip stays as it is: LABKIT_SOC, or else Ascend910B1."""
    Backend(backend)
    with state.LOCK, reporting():
        runtime = state.current()
        if soc_version is not None:
            name = soc_version.value if isinstance(soc_version, Platform) else soc_version
            runtime.soc = find_soc(name)
        if device_id is not None:
            devices.set_device(runtime, device_id)
