"""Cohorts from arrays, and telling log ratios from depth."""

import numpy as np
import pandas as pd
import pytest

from gpucnv.errors import GpucnvError
from gpucnv.formats.signal.arrays import from_arrays
from gpucnv.store.arrays import read_array

RNG = np.random.default_rng(0)
LOG2 = RNG.normal(0, 0.2, (200, 3))
COUNTS = RNG.poisson(30, LOG2.shape)
ROWS = {"chrom": "1", "pos": np.arange(200) + 1}


def test_rows_are_sorted_with_their_values():
    values = np.array([[-1.0], [-2], [-3]])
    cohort = from_arrays(values, chrom=[10, 2, 2], pos=[1, 9, 0], probes=list("abc"), baf=-values / 4)
    assert read_array(cohort.probe_names).tolist() == ["c", "b", "a"]
    assert read_array(cohort.start).tolist() == [0, 8, 0]
    assert read_array(cohort.signal).ravel().tolist() == [-3, -2, -1]
    assert read_array(cohort.baf).ravel().tolist() == [0.75, 0.5, 0.25]


def test_a_sheet_is_joined_to_a_frame_by_name_and_to_an_array_in_order():
    sheet = pd.DataFrame({"sample": list("cba"), "sex": [1, 2, 2]})
    by_name = from_arrays(pd.DataFrame(LOG2, columns=list("abc")), samples=sheet, **ROWS)
    assert by_name.samples["sex"].tolist() == ["F", "F", "M"]
    assert from_arrays(LOG2, samples=sheet, **ROWS).samples["sample"].tolist() == list("cba")


@pytest.mark.parametrize(
    ("values", "kind"),
    [(LOG2, "log2"), (LOG2 * 10, "log2"), (LOG2 * 0, "log2"), (LOG2 * np.nan, "log2"), (COUNTS, "depth")],
)
def test_recognised_signal(values, kind):
    assert from_arrays(values, **ROWS).signal_kind == kind


AMBIGUOUS = {
    "linear ratios": 2**LOG2,
    "copy numbers": np.round(2 * 2**LOG2),
    "log intensities": LOG2 + 10,
    "shallow depth": COUNTS / 200,
    "depth with -1 for missing": np.where(LOG2 > 0.3, -1, COUNTS / 200),
    "depth among log ratios": np.column_stack([LOG2, COUNTS[:, 0]]),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_ambiguous_signal_names_the_option(name):
    with pytest.raises(GpucnvError, match="--signal"):
        from_arrays(AMBIGUOUS[name], **ROWS)


@pytest.mark.parametrize(
    ("signal", "values"), [("linear", [0, 0.5, 4]), ("log10", [-np.inf, -0.30103, 0.60206])]
)
def test_ratios_become_log2(signal, values):
    cohort = from_arrays(values, chrom="1", pos=[1, 2, 3], signal=signal)
    assert cohort.signal_kind == "log2"
    np.testing.assert_allclose(read_array(cohort.signal).ravel(), [-8, -1, 2], rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal": "depth"}, "negative values"),
        ({"signal": "ln"}, "Unknown signal"),
        ({"build": "hg17"}, "Unknown build"),
        ({"samples": ["a", "a", "b"]}, "repeated: a"),
        ({"samples": ["a"]}, "3 columns"),
        ({"pos": [1, 2]}, "200 rows"),
        ({"pos": np.arange(200) / 3}, "whole numbers"),
        ({"start": np.arange(200)}, "either pos"),
        ({"baf": LOG2[:5]}, "shape"),
        ({"baf": np.full(LOG2.shape, "AB")}, "only numbers"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(GpucnvError, match=message):
        from_arrays(LOG2, **ROWS | options)
