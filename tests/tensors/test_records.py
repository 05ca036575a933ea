import numpy as np

from jupyter_tensorview.tensors.readers.registry import source_of
from jupyter_tensorview.tensors.records import field_notes


def notes(array, exact=False):
    return field_notes(source_of(array), exact=exact)


def test_each_field_with_a_nan_or_inf_is_named():
    pose = [("id", "i4"), ("xyz", ">f8", 3)]
    records = np.zeros(10_000, [("name", "U4"), ("loss", "f2"), ("fine", "f4"), ("pose", pose, 2)])
    assert notes(records) == ()
    records["loss"][[7000, 9000]], records["loss"][5] = np.nan, -np.inf
    records["pose"]["xyz"][42, 1, 2] = np.nan
    assert notes(records) == (
        "field 'loss' has 2 NaN (first at [7000]) and 1 inf (at [5])",
        "field 'pose.xyz' has 1 NaN (at [42, 1, 2])",
    )


def test_a_file_of_records_is_sampled_unless_asked(tmp_path):
    records = np.memmap(tmp_path / "records", [("a", "f4")], "w+", shape=10**6)
    records["a"][654_321] = np.nan
    assert notes(records) == ("only a sample of the records was checked for NaN and inf",)
    assert notes(records, exact=True) == ("field 'a' has 1 NaN (at [654321])",)


def test_strings_have_no_fields():
    assert notes(np.array(["nan"] * 2000)) == ()
