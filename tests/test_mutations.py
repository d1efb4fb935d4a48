"""From correct kernels, remove or shift each sync, size and offset in turn.

Every line that can be spoilt says, after `!`, how, and what must then be reported, where:
`old -> new => kind at LABEL`. With no `old -> new`, the line is removed. `@LABEL` names a line.
"""

import re

import numpy as np
import pytest
from support import LANGUAGES, findings_of, small_kernel, spell

# Each adds x to itself, for 96 elements in three tiles.
KERNELS = {
    "static": """
        copy(a, x, 32)           @IN0  ! 32) -> 24) => uninitialized at OUT0  ! a, -> a[4], => misaligned at IN0
        set MTE2_V 0                   ! => deadlock at W0  ! V 0 -> V 2 => deadlock at W0
        copy(a[32], x[32], 32)   @IN1  ! a[32] -> a[24] => race at IN1  ! a[32] -> a[40] => out-of-bounds at IN1
        set MTE2_V 1             @S1   ! => deadlock at W1  ! V 1 -> V 0 => queue-misuse at S1
        wait MTE2_V 0            @W0   ! => race at ADD0
        add(b, a, a, 32)         @ADD0 ! 32) -> 40) => race at ADD0  ! 32) -> 31) => uninitialized at OUT0
        set V_MTE2 0                   ! => deadlock at W2
        sync V_MTE3                    ! => race at OUT0  ! V_MTE3 -> MTE3_V => race at OUT0
        copy(z, b, 32)           @OUT0 ! 32) -> 30) => truncated-copy at OUT0  ! z, -> z[-8], => out-of-bounds at OUT0
        set MTE3_V 0                   ! => deadlock at W3
        wait MTE2_V 1            @W1   ! => race at ADD1
        add(b[32], a[32], a[32], 32) @ADD1 ! b[32] -> b[24] => race at ADD1  ! , 32) -> , 33) => out-of-bounds at ADD1
        sync V_MTE3                    ! => race at OUT1
        copy(z[32], b[32], 32)   @OUT1 ! z[32] -> z[31] => race at OUT1
        wait V_MTE2 0            @W2   ! => race at IN2
        copy(a, x[64], 32)       @IN2  ! x[64] -> x[72] => padding at IN2  ! x[64] -> x[96] => out-of-bounds at IN2  ! 32) -> 40) => race at IN2
        sync MTE2_V                    ! => race at ADD2
        wait MTE3_V 0            @W3   ! => race at ADD2
        add(b, a, a, 32)         @ADD2 ! 32) -> 40) => race at ADD2
        barrier ALL                    ! => race at OUT2  ! ALL -> V => race at OUT2
        copy(z[64], b, 32)       @OUT2 ! z[64] -> z[96] => out-of-bounds at OUT2
    """,
    "queues": """
        a = q.alloc()
        copy(a, x, 64)           @IN0  ! 64) -> 72) => out-of-bounds at IN0  ! 64) -> 56) => uninitialized at OUT0
        q.enque(a)               @E0   ! => queue-misuse at D0  ! q. -> r. => queue-misuse at E0
        a = q.deque()            @D0   ! => race at ADD0
        b = r.alloc()
        add(b, a, a, 64)         @ADD0 ! b, -> b[8], => out-of-bounds at ADD0
        r.enque(b)                     ! => queue-misuse at D1
        q.free(a)                @F0   ! => leak at D0  ! (a) -> (b) => queue-misuse at F0
        b = r.deque()            @D1   ! => race at OUT0
        copy(z, b, 64)           @OUT0
        r.free(b)                      ! => deadlock at A1
        a = q.alloc()                  ! => queue-misuse at IN1
        copy(a, x[64], 32)       @IN1  ! 32) -> 64) => out-of-bounds at IN1
        q.enque(a); a = q.deque()      ! => race at ADD1
        b = r.alloc()            @A1   ! => queue-misuse at ADD1
        add(b, a, a, 32)         @ADD1
        r.enque(b); b = r.deque()      ! => race at OUT1
        copy(z[64], b, 32)       @OUT1
        q.free(a); r.free(b)
    """,
}


def parse(setup):
    """Each line's code, label and mutations."""
    for line in KERNELS[setup].strip().splitlines():
        head, *mutations = (part.strip() for part in line.split("!"))
        code, _, label = (part.strip() for part in head.partition("@"))
        yield code, label, mutations


MUTATIONS = [
    (setup, index, mutation)
    for setup in KERNELS
    for index, (_, _, mutations) in enumerate(parse(setup))
    for mutation in mutations
]


def run(tmp_path, language, setup, index=None, change=""):
    lines = []
    for number, (code, label, _) in enumerate(parse(setup)):
        if number == index and not change:
            continue
        if number == index:
            old, new = change.split(" -> ")
            assert old in code
            code = code.replace(old, new, 1)
        lines.append(code + f"  # {label}" * bool(label))
    kernel, text = small_kernel(tmp_path, language, setup, spell(language, "\n".join(lines)))
    x, z = np.arange(100, dtype=np.float32), np.zeros(100, np.float32)
    return findings_of(kernel[1], x, z), text.split("\n"), np.array_equal(z[:96], 2 * x[:96])


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("setup", KERNELS)
def test_the_original_is_right_and_silent(tmp_path, language, setup):
    findings, _, right = run(tmp_path, language, setup)
    assert right and findings == []


@pytest.mark.parametrize(
    "language", ["python", pytest.param("cpp", marks=[*LANGUAGES[1].marks, pytest.mark.slow])]
)
@pytest.mark.parametrize(("setup", "index", "mutation"), MUTATIONS)
def test_a_mutation_is_reported_with_its_kind_and_line(tmp_path, language, setup, index, mutation):
    change, kind, label = re.fullmatch(r"(.*?) ?=> (\S+) at (\w+)", mutation).groups()
    findings, lines, _ = run(tmp_path, language, setup, index, change)
    assert (findings[0].kind, lines[findings[0].where[1] - 1].split()[-1]) == (kind, label)
