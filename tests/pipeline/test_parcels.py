import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from gopray.pipeline.parcels import Parcel, regroup, unpack
from tests.builders import prepare, source_rows


def test_parcels_come_back_as_they_were_packed():
    rows = prepare(source_rows({}, {"text": ""}, {}))
    parcels = [
        Parcel({"rows": rows.slice(n), "none": rows.slice(0, 0)}, {"read": n}) for n in (0, 2)
    ]
    assert list(unpack(pa.concat_tables(parcel.pack() for parcel in parcels))) == parcels


@given(st.lists(st.none() | st.floats(0.1, 40), min_size=1, max_size=40), st.integers(1, 9))
def test_groups_do_not_depend_on_how_rows_came(durations, size):
    """Ray counts on a retried reader giving the same parcels."""
    table = pa.table({"duration_s": pa.array(durations, pa.float64()), "n": range(len(durations))})
    groups = list(regroup(map(pa.table, table.to_batches(size)), 16))
    assert groups == list(regroup([table], 16))
    assert pa.concat_tables(groups) == table
    assert all(sum(filter(None, own["duration_s"].to_pylist()[:-1])) < 16 for own in groups)
