"""Probe lists that are too long for memory, in miniature: working by parts changes nothing in the store."""

import numpy as np
import pandas as pd
import pytest

from gpucnv import GpucnvError, read
from gpucnv.formats import names, probe_lists, streaming
from gpucnv.store.arrays import read_array
from gpucnv.store.memory import limited


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(streaming, "BLOCK_BYTES", (900, 900))


def awkward_probes(count=150):
    """With replicates, blank and shared names, ties, controls, unplaced probes and a start past 32 bits."""
    rng = np.random.default_rng(0)
    start = rng.integers(1, 40, count) * 100
    start[-1] = 1 << 33
    probes = pd.DataFrame(
        {
            "probe": [f"{'cnv' * (n % 9 == 0)}{'ü' * (n % 7)}{n}" for n in range(count)],
            "chrom": rng.choice(["2", "10", "chr10", "X", "0"], count),
            "start": start,
            "end": start + rng.integers(1, 3, count),
            "ControlType": (np.arange(count) % 31 == 5).astype(int),
            "gc": rng.random(count).round(2),
        }
    )
    probes.loc[10:19, "probe"] = ["", ".", "", "twin", "twin"] * 2
    probes.iloc[20:23] = probes.iloc[[23] * 3]
    probes.loc[count - 1, "chrom"] = "2"
    return probes


def write_samples(folder, lists):
    for number, probes in enumerate(lists):
        values = np.random.default_rng(number).normal(0, 0.2, (len(probes), 2)).round(3)
        columns = {f"s{number}.Log R Ratio": values[:, 0], f"s{number}.B Allele Freq": np.abs(values[:, 1])}
        probes.assign(**columns).to_csv(folder / f"{number}.tsv", sep="\t", index=False)
    return sorted(folder.iterdir())


PROBES = awkward_probes()
SHUFFLED = PROBES.sample(frac=1, random_state=1)
BINS = ["chrom", "start", "end"]
LATE_SWAP = PROBES.assign(probe=PROBES["probe"].to_numpy()[[*range(148), 149, 148]])
SHAPES = {
    "one order, until the last two names": ([PROBES, PROBES, LATE_SWAP], None),
    "own orders, and probes that the first lacks": ([PROBES[30:], SHUFFLED[20:]], None),
    "no names": ([PROBES[BINS][30:], SHUFFLED[BINS]], None),
    "blank names": ([PROBES.assign(probe=""), SHUFFLED.assign(probe="")], None),
    "a map": ([PROBES], SHUFFLED[10:].drop(columns="gc").eval("start = start - start % 300")),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_parts_give_the_same_store(tmp_path, monkeypatch, shape):
    lists, probe_map = SHAPES[shape]
    files = write_samples(tmp_path, lists)
    whole = read(files, probes=probe_map)
    monkeypatch.setattr(names, "PART_PROBES", 40)
    parted = read(files, probes=probe_map)
    assert (parted.fingerprint, parted.report) == (whole.fingerprint, whole.report)
    assert read_array(parted.start).max() > 1 << 32
    if "gc" in lists[0]:
        np.testing.assert_array_equal(read_array(parted.gc), read_array(whole.gc))


def test_too_many_probes_are_refused_before_the_file_ends(tmp_path, monkeypatch):
    (file,) = write_samples(tmp_path, [PROBES[BINS]])
    file.write_text(file.read_text() + "a broken row\n")
    monkeypatch.setattr(names, "PART_PROBES", 10)
    with pytest.raises(GpucnvError, match=r"the first \d\d probes.*--memory"):
        read(file, memory=probe_lists.import_bytes(20))


def test_a_long_table_needs_more_memory_than_a_wide_one():
    wide = pd.DataFrame({"chrom": 1, "pos": range(1, 21), "a": -0.1, "b": 0.1})
    memory = probe_lists.import_bytes(30)
    assert read(wide, memory=memory).n_probes == 20
    with pytest.raises(GpucnvError, match="the first 20 probes.*--memory"):
        read(wide.melt(["chrom", "pos"], var_name="sample", value_name="log2"), memory=memory)


def test_more_probes_than_the_machine_holds_are_refused_under_any_limit():
    with limited("9000T"), pytest.raises(GpucnvError, match="this machine has"):
        probe_lists.check_fits(10**13)
