"""The interval structures, against the same questions asked byte by byte."""

from hypothesis import given
from hypothesis import strategies as st

from labkit.device.footprint import Footprint
from labkit.device.history import History
from labkit.device.ranges import RangeSet

spans = st.tuples(st.integers(0, 40), st.integers(0, 12)).map(lambda s: (s[0], s[0] + s[1]))


@given(st.lists(st.tuples(st.booleans(), spans)), spans)
def test_a_range_set_is_a_set(changes, query):
    ranges, plain = RangeSet(), set()
    for adding, span in changes:
        (ranges.add if adding else ranges.remove)(*span)
        (plain.update if adding else plain.difference_update)(range(*span))
    assert ranges.edges == sorted(set(ranges.edges))
    assert {n for span in ranges for n in range(*span)} == plain
    assert ranges.total() == len(plain)
    inside = plain & set(range(*query))
    assert ranges.overlaps(*query) == bool(inside)
    assert {n for span in ranges.within(*query) for n in range(*span)} == inside


clocks = st.dictionaries(st.integers(0, 2), st.integers(0, 12))
accesses = st.tuples(st.integers(0, 2), st.booleans(), spans.filter(lambda s: s[0] < s[1]), clocks)


@given(st.lists(accesses, max_size=14))
def test_histories_and_footprints_find_the_conflicts_of_each_byte(program):
    history, footprint, writes, reads = History(), Footprint(), {}, {}
    for tick, (agent, writing, span, clock) in enumerate(program, 1):
        access = (agent, tick, "store" if writing else "load", ("file", agent))
        expected = set()
        for byte in range(*span):
            earlier = [writes[byte]] if byte in writes else []
            earlier += reads.get(byte, {}).values() if writing else []
            expected |= {(byte, each[1]) for each in earlier if each[1] > clock.get(each[0], 0)}
            if writing:
                writes[byte], reads[byte] = access, {}
            else:
                reads.setdefault(byte, {})[agent] = access
        for conflicts in (
            (history.write if writing else history.read)(*span, access, clock),
            footprint.access(*span, writing, access, clock),
        ):
            assert {(n, c.earlier[1]) for c in conflicts for n in range(c.start, c.end)} == expected
