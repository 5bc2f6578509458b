"""Retesting everyone at each locus against their own flanks (Ionita-Laza et al. 2008)."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.departures import MISSING_GENOTYPE, Departures
from gpucnv.genome.intervals import Integers, expand_ranges, merge_rows
from gpucnv.kernels.flanks import flank_test
from gpucnv.kernels.likelihood import COPIES, Platform
from gpucnv.kernels.scales import to_working
from gpucnv.methods.overlap import Overlap, store_carriers
from gpucnv.methods.parameters import parameter
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.steps import Called, Genotyped, Genotyper, Study, ends_of, locus_kinds
from gpucnv.population.families import describe_inheritance
from gpucnv.population.frequency import share
from gpucnv.population.roster import Roster
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays
from gpucnv.store.genotypes import GenotypeMatrix, Genotypes

# Neutral windows lie so many steps to the right of a locus; a step is one window and one flank.
_NEUTRAL_STEPS = np.array([-2, -1, 1, 2])
_LONGEST_NEUTRAL = 200
# A longer locus would leave the others on its chromosome without flanks, so its probes may serve in them.
_LONGEST_SKIPPED = 1000
_BLOCK_GENOTYPES, _READ_VALUES = 1 << 16, 1 << 21


@dataclass(frozen=True, kw_only=True)
class Flank(Genotyper):
    """A sample is a carrier if its probes at the locus differ from those on either side, by t tests.

    Parameters
    ----------
    alpha
        The significance level on each side.
    probes
        The probes in each flank. Those of other loci are skipped.
    keep_called
        Whether a sample with a call stays a carrier if it fails the test, as a short call may.
    both_ways
        Whether to test for losses and gains where both were called twice, and not just for the commoner.
    reliable_share
        A locus is reliable if more than this share of its carrier children have a carrier parent.
    """

    name: ClassVar[str] = "flank"
    alpha: float = parameter(0.01, 1e-12, 1)
    probes: int = parameter(100, 10, 10_000)
    keep_called: bool = parameter(True, paper=False)
    both_ways: bool = parameter(True, paper=False)
    reliable_share: float = parameter(0.7, 0, 1)

    def genotype(self, called: Called, study: Study, roster: Roster) -> Genotyped:
        assert called.loci is not None and called.model and called.model.platform
        ends, kinds = ends_of(called.loci), locus_kinds(called.loci, study.cohort)
        before = Overlap().carriers(called)
        ways = self._ways(before[called.trusted(roster)[before["call"]]], called, len(ends))
        ratios, platform = Ratios.of(study.correction, study.runner), called.model.platform
        tester = _Tester(self, ratios, platform, _FreeProbes(ends, study), ends, ways, kinds, roster.ploidy)
        step = study.runner.step("Testing flanks", study.correction.step, self, ends, ways)
        blocks = spans(len(ends), max(_BLOCK_GENOTYPES // study.cohort.n_samples, 1)) or [slice(0, 0)]
        tested = study.runner.map_blocks(partial(tester.test, roster.passed), blocks, step)
        found, loci = tested.table("found").drop(columns="block"), tested.table("loci")

        # A call knows its copy number better than a mean does, and stands where there was nothing to test.
        cells = [pd.MultiIndex.from_frame(each[["locus", "sample"]]) for each in (before, found)]
        stays = self.keep_called | cells[0].isin(cells[1]) | (before["cn"] < 0)
        stays |= loci["tested"].to_numpy()[before["locus"]] == 0
        after = pd.concat([before[stays], found[~cells[1].isin(cells[0])].assign(call=-1)])
        after = after.sort_values(["locus", "sample"], ignore_index=True)

        genotyped = store_carriers(after, called, study, roster)
        stored = GenotypeMatrix(kinds, roster.ploidy, genotyped.copies, genotyped.quality)
        first, second = _before_and_after(before, stored, roster)
        people = found[np.isin(found["sample"], roster.pedigree.people)]
        columns = first[["carriers", "carrier_frequency", "inherited_share", "inherited_p"]].add_suffix(
            "_before"
        )
        columns["flank_carriers"] = pd.Series(
            np.bincount(people["locus"], minlength=len(ends)), dtype="Int64"
        ).where(loci["tested"] > 0)
        columns["flank_null_rate"] = share(loci["neutral_passed"], loci["neutral_tested"])
        columns["reliable"] = second["inherited_share"].astype("Float64") > self.reliable_share
        return genotyped._replace(columns=columns)

    def _ways(self, carriers: pd.DataFrame, called: Called, n_loci: int) -> NDArray[np.bool_]:
        """(loci, 2) whether to look for losses, and for gains. Without a call, it is both."""
        gained = called.calls["direction"].to_numpy()[carriers["call"]] > 0
        counts = np.bincount(2 * carriers["locus"] + gained, minlength=2 * n_loci).reshape(-1, 2)
        return (counts >= counts[:, ::-1]) | self.both_ways & (counts >= 2)


def _before_and_after(before: pd.DataFrame, after: Genotypes, roster: Roster) -> list[pd.DataFrame]:
    """`describe_inheritance` by the calls alone, and with the test. The same samples lack data in both."""
    called, tables = Departures.of_cells(before, after.kind, after.ploidy), []
    for loci, now in after.departures():
        copies, missing = called.at(loci).matrix(), now.where(now.missing)
        copies[missing.locus, missing.sample] = MISSING_GENOTYPE
        then = Departures.of_matrix(copies, now.kind, now.ploidy)
        tables.append([describe_inheritance(each, roster.pedigree) for each in (then, now)])
    return [pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True)]


class _FreeProbes:
    """The probes outside the loci, by their rank among themselves."""

    def __init__(self, ends: Integers, study: Study) -> None:
        self._skipped = merge_rows(ends[np.diff(ends)[:, 0] <= _LONGEST_SKIPPED])
        self._before = np.r_[0, np.diff(self._skipped)[:, 0].cumsum()]
        self._breaks = np.r_[study.cohort.breaks(), study.cohort.n_probes]

    def rank(self, rows: Integers) -> Integers:
        """How many free probes lie before these rows."""
        passed = np.searchsorted(self._skipped[:, 0], rows)
        return rows - self._before[passed] + (np.r_[0, self._skipped[:, 1]][passed] - rows).clip(0)

    def row(self, ranks: Integers) -> Integers:
        return ranks + self._before[np.searchsorted(self._skipped[:, 0] - self._before[:-1], ranks, "right")]

    def bounds(self, rows: Integers) -> tuple[Integers, Integers]:
        """The ranks between which the chromosome of each row lies."""
        after = np.searchsorted(self._breaks[:-1], rows, "right")
        return self.rank(self._breaks[after - 1]), self.rank(self._breaks[after])


@dataclass(frozen=True)
class _Tester:
    method: Flank
    ratios: Ratios
    platform: Platform
    free: _FreeProbes
    ends: Integers
    ways: NDArray[np.bool_]
    kinds: NDArray[np.int8]
    ploidy: NDArray[np.int8]

    def test(self, passed: NDArray[np.bool_], loci: slice) -> Arrays:
        """The carriers ``found``; and how many samples were tested at the ``loci`` and beside them."""
        ploidy, ways = self.ploidy[self.kinds[loci]], self.ways[loci]
        count, total, squares = self._moments(*self._windows(self.ends[loci]), len(ploidy))
        shift, differs, tested = flank_test(count, total, squares, self.method.alpha)
        carrier = differs & np.where(shift < 0, ways[:, :1], ways[:, 1:]) & (ploidy > 0)

        locus, sample = np.nonzero(carrier[0])
        expected = ploidy[locus, sample, None]
        level = to_working(shift[0, locus, sample, None], self.ratios.correction.depth)
        distance = np.abs(self.platform.levels - self.platform.levels[expected] - level)
        cn = np.where((COPIES - expected) * level > 0, distance, np.inf).argmin(axis=1)
        counts = {
            "tested": tested[0].sum(axis=1),
            "neutral_tested": (tested[1:] & passed).sum(axis=(0, 2)),
            "neutral_passed": (carrier[1:] & passed).sum(axis=(0, 2)),
        }
        found = {"locus": locus + loci.start, "sample": sample, "cn": cn.astype(np.int8)}
        return {"found": pd.DataFrame(found), "loci": pd.DataFrame(counts)}

    def _windows(self, ends: Integers) -> tuple[Integers, Integers]:
        """Each probe's part and row. Parts are numbered by (left, inside, right), (real, neutral…), locus."""
        (first, stop), reach = ends.T, self.method.probes
        low = self.free.rank(first)
        high = self.free.rank(stop)
        width = np.minimum(stop - first, _LONGEST_NEUTRAL)
        steps = _NEUTRAL_STEPS[:, None] * (width + reach)
        begins = np.where(steps < 0, low + steps, high + steps - width)
        low, high = np.vstack([low, begins]), np.vstack([high, begins + width])
        edges = np.stack([low - reach, low, high, high + reach]).clip(*self.free.bounds(first))
        parts = np.stack([edges[:-1], edges[1:]])
        parts[1, 1, 0] = parts[0, 1, 0]  # The locus itself has all its probes, free or not.
        part, rank = expand_ranges(*parts.reshape(2, -1))
        locus, row = expand_ranges(first, stop)
        return np.r_[part, low.size + locus], np.r_[self.free.row(rank), row]

    def _moments(self, part: Integers, row: Integers, n_loci: int) -> NDArray:
        """The count, sum and sum of squares: (3, parts of a window, windows of a locus, loci, samples)."""
        from scipy.sparse import csc_array  # Most runs can do without importing it.

        layout, shape = self.ratios.correction.layout, (3, 1 + len(_NEUTRAL_STEPS), n_loci)
        rows, position = np.unique(row, return_inverse=True)
        sums = csc_array((np.ones(len(part)), (part, position)), (int(np.prod(shape)), len(rows)))
        moments = np.zeros((3, sums.shape[0], layout.n_samples))
        for columns in layout.sample_tiles():
            for some in spans(len(rows), _READ_VALUES // layout.chunks[1]):
                values, adder = self.ratios.read(rows[some], columns), sums[:, some]
                present = np.isfinite(values)
                values = np.where(present, values, 0).astype(float)
                moments[..., columns] += [adder @ each for each in (present, values, values**2)]
        return moments.reshape(3, *shape, layout.n_samples)
