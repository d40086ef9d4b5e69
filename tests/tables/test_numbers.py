import pyarrow as pa
import pytest

from rubricate.errors import StudyError
from rubricate.study.tables import as_numbers, looks_numeric


def numbers(values, source):
    return as_numbers(pa.array(values), source, range(2, 2 + len(values)), "age").to_pylist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", " -2 ", None, "1e3", ".5", "−1"], [1.5, -2, None, 1000, 0.5, -1]),
        (["1,5", "1,234", "0,125"], [1.5, 1.234, 0.125]),
        (["1.234,5", "1.234", "1 234,5"], [1234.5, 1234, 1234.5]),
        (["1,234.5", "1,234", "1,234,567"], [1234.5, 1234, 1234567]),
        (["1.234", "2"], [1.234, 2]),
        ([1.234, float("nan")], [1.234, None]),
    ],
)
def test_numbers_are_read_rightly(values, expected, saved):
    assert numbers(values, saved("id,age\n")) == expected


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("id,age", ["2", "1,234"]),
        ("id;age", ["2", "1.234"]),
        ("id,age", ["0,5", "1.234"]),
        ("id,age", ["0.5", "1,234"]),
        ("id,age", ["2", "NA"]),
        ("id,age", ["2", "1,2,3"]),
        ("id,age", ["2", "1e999"]),
        ("id,age", [2, float("inf")]),
    ],
)
def test_doubtful_numbers_are_refused(header, values, saved):
    with pytest.raises(StudyError, match=f'line 3: age is "{values[1]}"'):
        numbers(values, saved(header))


def test_what_looks_numeric():
    assert all(looks_numeric(pa.array(v)) for v in ([1], ["1,5", None], ["1", "NA"]))
    assert not any(looks_numeric(pa.array(v)) for v in (["1", "a"], ["NA"], [True], [None]))
