"""Which candidates are genotyped together, and in whom.

Rare candidates grow in number with the cohort, so to fit each on all samples would take time by its square.
In a large cohort they are fitted on a company: their suspects, and a fixed background of other samples.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers
from gpucnv.genome.ploidy import Kind
from gpucnv.methods.cohort_waves.probes import by_lot
from gpucnv.methods.joint.candidates import Others
from gpucnv.methods.joint.scanning import Scanner
from gpucnv.methods.joint.screening import find_suspects
from gpucnv.methods.joint.windows import ROWS, Request, probes_read
from gpucnv.methods.steps import Study
from gpucnv.store.arrays import spans
from gpucnv.store.layout import padded_width

# The values in a group's windows, and those that the groups of one task read.
_GROUP_VALUES, _TASK_VALUES = 1 << 22, 1 << 23
_SAMPLES_PER_GROUP = 1024
LARGE_COHORT = 512
_BACKGROUND, _LEAST_COMPANY, _COMPANY_SHARE = 160, 256, 1 / 128
# A candidate with more likely carriers than both of these is fitted on all samples.
_MOST_RARE, RARE_SHARE = 12, 0.002


class Group(NamedTuple):
    """What is genotyped at once: some candidates on one kind of chromosome, in some samples."""

    kind: Kind
    request: Request


def make_tasks(
    ends: Integers,
    may_be_rare: NDArray[np.bool_],
    others: Others,
    scanner: Scanner,
    study: Study,
    first: int = 0,
) -> list[list[Group]]:
    """Groups in lists that share their reading, for the candidates from number `first` on.

    There is always one, if only to give the tables their columns.
    """
    layout, everyone = study.correction.layout, np.arange(study.cohort.n_samples)
    order = first + np.argsort(ends[first:, 0], kind="stable")
    region = layout.region(ends[:, 0])
    companies = []
    if layout.n_samples > LARGE_COHORT and may_be_rare[order].any():
        companies = list(_companies(ends, order[may_be_rare[order]], others, scanner, study))
    rest = order[~np.isin(order, np.concatenate([[], *(some for some, _ in companies)]))]
    by_region = np.split(rest, np.flatnonzero(np.diff(region[rest])) + 1)
    whole = [(each[part], everyone) for each in by_region for part in spans(len(each), _size(len(everyone)))]
    tasks: list[list[Group]] = []
    room = 0
    for candidates, samples in [*whole, *companies] or [(rest, everyone)]:
        kind = layout.regions[region[candidates[0]] if len(candidates) else 0].kind
        values = len(probes_read(ends[candidates])) * len(samples)
        # The more samples, the more reading there is to save.
        if values > room or not tasks or len(tasks[-1]) * _SAMPLES_PER_GROUP > layout.n_samples:
            tasks.append([])
            room = _TASK_VALUES
        tasks[-1].append(Group(kind, Request(candidates, ends[candidates], samples)))
        room -= values
    return tasks


def _size(n_samples: int) -> int:
    return int(np.clip(_GROUP_VALUES // (ROWS * padded_width(n_samples)), 1, 512))


def _companies(
    ends: Integers, screened: Integers, others: Others, scanner: Scanner, study: Study
) -> Iterator[tuple[Integers, Integers]]:
    """Runs of the rare candidates, each with its samples. All companies have one size."""
    layout, passed = study.correction.layout, study.correction.passed
    size = max(_LEAST_COMPANY, 1 << int(layout.n_samples * _COMPANY_SHARE).bit_length())
    suspects, carriers = find_suspects(ends, screened, others, scanner, study.runner)
    at, sample = suspects["candidate"].to_numpy(), suspects["sample"].to_numpy(int)
    is_rare = carriers <= max(_MOST_RARE, RARE_SHARE * layout.n_samples)
    lots = np.r_[by_lot(study.cohort, passed), by_lot(study.cohort, ~passed)][: 2 * size]

    def with_background(run: list[int], members: set[int]) -> tuple[Integers, Integers]:
        background = lots[~np.isin(lots, list(members))][: size - len(members)]
        return screened[run], np.sort(np.array([*members, *background]))

    region, run, members = layout.region(ends[screened, 0]), list[int](), set[int]()
    for index, (low, high) in enumerate(pairwise(at.searchsorted(np.arange(len(screened) + 1)))):
        if not is_rare[index] or high - low > size - _BACKGROUND:
            continue
        own = set(sample[low:high].tolist())
        is_full = len(members) + len(own - members) > size - _BACKGROUND or len(run) == _size(size)
        if run and (is_full or region[index] != region[run[0]]):
            yield with_background(run, members)
            run, members = [], set()
        run.append(index)
        members |= own
    if run:
        yield with_background(run, members)
