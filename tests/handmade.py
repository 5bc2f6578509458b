"""Results built from genotypes written out by hand, so that outputs can be tested without a caller."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import zarr

import gpucnv
from gpucnv.genome.ploidy import KINDS, expected_ploidy, ploidy_table
from gpucnv.outputs import write_outputs
from gpucnv.population.roster import Roster
from gpucnv.stages.tables import tabulate_samples
from gpucnv.store.findings import Findings
from gpucnv.store.folder import claim
from gpucnv.store.genotypes import GenotypeMatrix

QUALITY = 40
POSITIONS = np.arange(1, 51) * 100


def make_loci(rows):
    """From ``(chrom, start, end, type, kind)``."""
    table = pd.DataFrame(rows, columns=["chrom", "start", "end", "type", "kind"])
    return table.astype({"start": int, "end": int}).assign(probes=3)


def make_findings(loci, copies, sex):
    """Findings with a call wherever the copies are not the expected ones."""
    copies = np.array(copies, np.int8).reshape(len(loci), len(sex))
    ploidy = np.array([expected_ploidy(kind, sex) for kind in loci["kind"]]).reshape(copies.shape)
    locus, sample = np.nonzero((copies != ploidy) & (copies >= 0) & (ploidy > 0))
    calls = loci.iloc[locus].drop(columns="kind").assign(sample=sample, locus=locus, cn=copies[locus, sample])
    calls["type"] = np.where(calls["cn"] < ploidy[locus, sample], "loss", "gain")
    calls = calls.assign(
        log2=np.float32(-0.512345), quality=np.float32(123.456), score=np.nan, inheritance="unknown"
    )
    quality = np.full(copies.shape, QUALITY, np.uint8)
    kinds = np.array([KINDS.index(kind) for kind in loci["kind"]], int)
    arrays = (zarr.array(values, chunks=(7, 3)) for values in (copies, quality))
    genotypes = GenotypeMatrix(kinds, ploidy_table(sex), *arrays)
    return Findings(calls.sort_values("sample", kind="stable"), loci.drop(columns="kind"), genotypes)


def write_result(out, loci, copies, sheet, *, failed=(), shift=0.0):
    """Write and load a result whose corrected signal is the raw signal plus `shift`."""
    sheet = pd.DataFrame(sheet)
    raw = np.random.default_rng(0).normal(0, 0.2, (len(POSITIONS), len(sheet))).astype(np.float32)
    cohort = gpucnv.from_arrays(
        raw, chrom="1", pos=POSITIONS, samples=sheet, baf=raw.clip(0, 1), store=out.parent / "cohort.zarr"
    )
    sex, passed = cohort.samples["sex"], ~cohort.samples["sample"].isin(failed)
    measured = {"sex": sex, "declared_sex": sex, "noise": 0.2, "waviness": 0.01, "passed": passed}
    with claim(out) as folder:
        analysis = SimpleNamespace(
            roster=Roster.of(
                tabulate_samples(
                    cohort.samples, pd.DataFrame(measured).assign(reason=np.where(passed, "", "noisy"))
                )
            ),
            corrected=zarr.create_array(folder.work / "corrected", data=raw + shift, overwrite=True),
            model=SimpleNamespace(save=lambda group: group.update_attributes({"levels": [-0.5, 0.3]})),
            findings=None if loci is None else make_findings(loci, copies, sex.fillna("")),
            seconds={"call": 1.0},
            device="cpu",
            summary={},
            norms=None,
            genome={"build": None, "chromosomes": {"X": "X", "Y": "Y", "XY": "PAR"}},
            notes=[],
        )
        write_outputs(folder, cohort, analysis, {"shift": shift}, 0.0)
    return gpucnv.load(out)
