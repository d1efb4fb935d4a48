import base64
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from add_kernel import add
from PIL import Image

import labkit
from labkit import acl, asc, views
from labkit.runtime import recording
from labkit.views import pipes_picture
from labkit.views.tiles import traffic_of


def launch(length, cores, share, step, stride=None, buffers=2):
    x = np.ones(length, np.float16)
    with labkit.record(quiet=True, keep_going=True) as trace:
        add[cores](x, x, x.copy(), share, step, stride or share, buffers)
    return trace.launches[0]


def words_in(view):
    """Everything that the live picture says, tooltips too."""
    return "\n".join(ElementTree.fromstring(view.widget.children[-1].value).itertext())


@pytest.mark.parametrize(
    ("plan", "gaps", "overlaps", "beyond", "tails"),
    [
        ((128, 2, 64, 32), [], [], [], []),
        ((160, 2, 80, 32), [], [], [], [(64, 80), (144, 160)]),
        ((144, 2, 64, 32), [(128, 144)], [], [], []),
        ((80, 2, 40, 40), [(32, 40), (72, 80)], [], [], []),
        ((112, 2, 64, 32, 48), [], [(48, 64)], [], []),
        ((120, 2, 64, 32), [], [], [(120, 128)], []),
    ],
)
def test_flaws_are_read_from_the_trace(plan, gaps, overlaps, beyond, tails):
    span = launch(*plan)
    traffic = traffic_of(span)
    assert [each.label for each in traffic] == ["x (read)", "y (read)", "z (written)"]
    z = traffic[2]
    assert (list(z.gaps), list(z.overlaps), list(z.beyond)) == (gaps, overlaps, beyond)
    assert [(tile.start, tile.end) for tile in z.tiles if z.is_tail(tile)] == tails
    words = words_in(views.tiling(span))
    for name, ranges in (("gap", gaps), ("overlap", overlaps), ("outside", beyond)):
        assert all(f"{name}: z[{start}:{end}]" in words for start, end in ranges)
    assert ("exactly once" in words) == (not gaps + overlaps + beyond + tails)


def test_buffers_and_budget():
    words = words_in(views.tiling(launch(8 * 8192, 2, 4 * 8192, 8192), core=1))
    assert "Buffers of core 1" in words and "B: z tiles 1, 3" in words
    assert "sums" in words and "98,304 B, 50.0%" in words


def test_sliders_run_the_kernel_again_and_show_its_errors(capsys):
    calls = []

    def run(length, cores, tiles, buffers):
        calls.append((length, cores, tiles, buffers))
        assert cores != 5, "<b>five</b>"
        x = np.ones(length, np.float16)
        add[cores](x, x, x, length // cores, length // cores // tiles, length // cores, buffers)

    view = views.explore_tiling(run)
    sliders = {slider.description: slider for slider in view.widget.children[0].children}
    tensor, core = view.widget.children[1].children
    core.value, tensor.value = 7, "y (read)"
    assert "Buffers of core 7" in words_in(view) and "tiles of y" in words_in(view)
    sliders["cores"].value = 1
    sliders["length"].value = 262144
    assert "196,608 B too much" in words_in(view) and "error[capacity]" in words_in(view)
    sliders["cores"].value = 5
    assert "AssertionError: <b>five</b>" in words_in(view)
    sliders["cores"].value = 4
    assert "65,536 in 8 tiles" in words_in(view)
    assert calls[:3] == [(16384, 8, 8, 2), (16384, 1, 8, 2), (262144, 1, 8, 2)] and len(calls) == 5
    assert capsys.readouterr().err == ""


def test_a_large_run_makes_a_small_picture():
    view = views.tiling(launch(48 * 200 * 16, 48, 200 * 16, 16), core=20)
    assert "200 tiles" in words_in(view) and "more cores" in words_in(view)
    assert len(view.widget.children[-1].value) < 100_000


def test_a_capped_trace_claims_no_gaps(monkeypatch):
    monkeypatch.setattr(recording, "INSTRUCTION_CAP", 100)
    x = np.ones(1024, np.float16)
    add[1](x, x, x, 1024, 16, 0)
    words = words_in(views.tiling())
    assert "were checked and counted" in words and "never written" not in words


@pytest.mark.parametrize("mode", ["live", "static"])
def test_every_view_has_a_png(monkeypatch, mode):
    monkeypatch.setenv("LABKIT_VIEWS", mode)
    with labkit.record() as trace:
        launch(128, 2, 64, 32)
        acl.rt.synchronize_device()
    for view in (views.tiling(), views.pipes(), views.streams(trace)):
        data, _ = view._repr_mimebundle_()
        image = Image.open(io.BytesIO(base64.b64decode(data["image/png"])))
        assert image.width == 1800 and len(image.getcolors()) > 8
        assert any("widget" in kind for kind in data) == (mode == "live")


@pytest.mark.parametrize(("buffers", "starts"), [(1, [2, 5, 8]), (2, [2, 4, 6])])
def test_double_buffering_lets_pipes_overlap(buffers, starts):
    steps = pipes_picture.schedule(launch(48, 1, 48, 16, buffers=buffers).cores[0])
    assert [step.start for step in steps if step.instruction.op == "Add"] == starts


def test_nothing_to_draw_is_said_so():
    with labkit.record() as empty, pytest.raises(ValueError, match="launch a kernel first"):
        views.tiling(empty)
    with pytest.raises(ValueError, match="no tensor 'w', only: x, y, z"):
        views.tiling(launch(16, 1, 16, 16), tensor="w")


def test_lanes_show_what_the_instruction_touched():
    @asc.jit
    def kernel(mask: int, stride: int):
        a = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 256)
        b = asc.LocalTensor(asc.float32, asc.TPosition.VECOUT, 1024, 256)
        asc.abs(b, a, mask, 2, asc.UnaryRepeatParams(2, 1, 16, stride))

    view = views.explore_lanes(lambda mask, stride: kernel[1](mask, stride), mask=11, stride=0)
    mask, stride = view.widget.children[0].children
    dst, src = words_in(view).split("src")
    assert "elements [16:24]: 3 used, by repeat 0" in dst and "[8:16]" not in dst
    assert "elements [144:152]: 3 used, by repeat 1" in dst
    assert "elements [8:16]: 3 used, by repeat 0, 1" in src
    stride.value = 3
    assert "elements [24:32]: 8 used, by repeat 1" in words_in(view)
    mask.value = 65
    assert "a repeat has 64 elements" in words_in(view)
