"""The tiling view with sliders, each of which runs the learner's kernel again."""

from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets

from labkit.device.findings import LabkitError
from labkit.runtime.recording import record
from labkit.views.display import TilingView, View, control, row
from labkit.views.scene import ALARM, Scene
from labkit.views.tiles import Traffic

_STOPS: dict[str, Iterable[int]] = {
    "length": (
        256,
        1000,
        1024,
        4096,
        8000,
        8192,
        10000,
        16384,
        16400,
        65536,
        100000,
        262144,
        2**20,
    ),
    "cores": range(1, 49),
    "tiles": range(1, 33),
    "buffers": range(1, 5),
}


class Explorer(TilingView):
    def __init__(
        self, run: Callable[..., object], settings: dict[str, int | Iterable[int]]
    ) -> None:
        self._run = run
        self._stops = {name: _stops(name, given) for name, given in settings.items()}
        self._values = {
            name: given if isinstance(given, int) else self._stops[name][0]
            for name, given in settings.items()
        }
        super().__init__(self._launch_again())

    def _launch_again(self) -> Any:
        """Errors belong in the picture, and the run goes past them so that all cores are drawn."""
        self._failure = ""
        with record(quiet=True, keep_going=True) as self._trace:
            try:
                self._run(**self._values)
            except LabkitError as error:
                self._failure = "" if self._trace.findings else str(error)
            except Exception as error:
                self._failure = f"{type(error).__name__}: {error}"
        return self._trace.launches[-1] if self._trace.launches else None

    def _draw(self, focus: Traffic | None, core: int) -> Scene:
        scene = super()._draw(focus, core)
        if self._launch is None:
            scene.paragraph(scene.summary)
            scene.findings(self._trace.findings)
        scene.paragraph(self._failure, ALARM)
        return scene

    def _controls(self) -> list[Any]:
        self._sliders = {
            name: control(
                ipywidgets.SelectionSlider,
                name,
                self._slid,
                options=stops,
                value=self._values[name],
                continuous_update=False,
            )
            for name, stops in self._stops.items()
        }
        return [row(list(self._sliders.values())), *super()._controls()]

    def _slid(self) -> None:
        self._values = {name: slider.value for name, slider in self._sliders.items()}
        self._load(self._launch_again())


def _stops(name: str, given: int | Iterable[int]) -> list[int]:
    if isinstance(given, int):
        return sorted({given, *_STOPS.get(name, range(1, min(2 * given, 256) + 1))})
    if not (stops := list(given)):
        raise ValueError(f"the slider {name} has no values")
    return stops


def explore_tiling(run: Callable[..., object], **sliders: int | Iterable[int]) -> View:
    """Draw the launch that `run(**values)` makes, with a slider for each keyword.

    Give a slider its starting value, or a list of all its values. With no keywords, there are
    four: length=16384, cores=8, tiles=8 and buffers=2.
    """
    return Explorer(run, sliders or {"length": 16384, "cores": 8, "tiles": 8, "buffers": 2})
