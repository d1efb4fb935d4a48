"""Views with sliders, each of which runs the learner's kernel again."""

from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets

from labkit.device.findings import LabkitError
from labkit.device.trace import Launch
from labkit.runtime.recording import record
from labkit.views import lanes_picture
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
    "mask": range(1, 129),
    "repeats": range(1, 9),
}


class Sliders:
    """Runs the learner's function with the sliders' values, whenever one moves."""

    def __init__(
        self, run: Callable[..., object], settings: dict[str, int | Iterable[int]]
    ) -> None:
        self._run = run
        self._stops = {name: _stops(name, given) for name, given in settings.items()}
        self._values = {
            name: given if isinstance(given, int) else self._stops[name][0]
            for name, given in settings.items()
        }

    def launch(self) -> Launch | None:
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

    def with_failure(self, scene: Scene) -> Scene:
        if not self._trace.launches:
            scene.findings(self._trace.findings)
        scene.paragraph(self._failure, ALARM)
        return scene

    def controls(self, show: Callable[[Launch | None], None]) -> Any:
        def moved() -> None:
            self._values = {slider.description: slider.value for slider in sliders}
            show(self.launch())

        options: dict[str, Any] = {
            "kind": ipywidgets.SelectionSlider,
            "changed": moved,
            "continuous_update": False,
        }
        sliders = [
            control(name=name, options=stops, value=self._values[name], **options)
            for name, stops in self._stops.items()
        ]
        return row(sliders)


class TilingExplorer(TilingView):
    def __init__(self, sliders: Sliders) -> None:
        self._sliders = sliders
        super().__init__(sliders.launch())

    def _draw(self, focus: Traffic | None, core: int) -> Scene:
        return self._sliders.with_failure(super()._draw(focus, core))

    def _controls(self) -> list[Any]:
        return [self._sliders.controls(self._load), *super()._controls()]


class LanesExplorer(View):
    def __init__(self, sliders: Sliders) -> None:
        self._sliders = sliders
        self._load(sliders.launch())

    def _load(self, launch: Launch | None) -> None:
        self._show(self._sliders.with_failure(lanes_picture.draw(launch)))

    def _controls(self) -> list[Any]:
        return [self._sliders.controls(self._load)]


def _stops(name: str, given: int | Iterable[int]) -> list[int]:
    if isinstance(given, int):
        usual = range(17) if name.endswith("stride") else range(1, min(2 * given, 256) + 1)
        return sorted({given, *_STOPS.get(name, usual)})
    if not (stops := list(given)):
        raise ValueError(f"the slider {name} has no values")
    return stops


def explore_tiling(run: Callable[..., object], **sliders: int | Iterable[int]) -> View:
    """Draw the launch that `run(**values)` makes, with a slider for each keyword.

    Give a slider its starting value, or a list of all its values. With no keywords, there are
    four: length=16384, cores=8, tiles=8 and buffers=2.
    """
    usual: dict[str, Any] = {"length": 16384, "cores": 8, "tiles": 8, "buffers": 2}
    return TilingExplorer(Sliders(run, sliders or usual))


def explore_lanes(run: Callable[..., object], **sliders: int | Iterable[int]) -> View:
    """Like `explore_tiling`, for the picture that `lanes` draws."""
    return LanesExplorer(Sliders(run, sliders))
