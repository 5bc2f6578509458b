"""PLINK 1.07's lists of CNVs, and dosages for PLINK 2."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.formats.exports.lists import by_sample
from gpucnv.formats.exports.names import renaming_notes, words
from gpucnv.formats.exports.selection import Selection
from gpucnv.formats.labels import labels, relabelled
from gpucnv.formats.sheets import FAMILY
from gpucnv.formats.table import find_column
from gpucnv.formats.tsv import write_lines, write_rows
from gpucnv.genome.pedigree import find_families
from gpucnv.store.genotypes import GenotypeBlock

# By dosage, and last for none.
_DOSAGE_TEXT = np.array(["\t0", "\t1", "\t2", "\tNA"], "S3")


def write_plink(selection: Selection, cnv: Path, cnv_map: Path, fam: Path) -> list[str]:
    people, calls = _people(selection), by_sample(selection)
    chrom = pd.Series(relabelled(calls["chrom"], _chromosomes(selection, calls["chrom"].cat.categories)))
    table = {
        name: relabelled(pd.Series(labels(calls["sample"], people["IID"])), people[name])
        for name in ("FID", "IID")
    }
    table |= {"CHR": chrom, "BP1": calls["start"] + 1, "BP2": calls["end"], "TYPE": calls["cn"]}
    table |= {"SCORE": calls["score"].astype(float).fillna(0), "SITES": calls["probes"].fillna(0).astype(int)}
    with cnv.open("wb") as file:
        write_rows(pd.DataFrame(table), file)
    # PLINK wants a marker at each end, and one just past the last.
    positions = pd.concat([calls["start"] + 1, calls["end"], calls["end"] + 1])
    markers = pd.DataFrame({"chrom": pd.concat([chrom] * 3), "pos": positions}).drop_duplicates()
    chrom, pos = (column for _, column in markers.sort_values(["chrom", "pos"]).items())
    with cnv_map.open("wb") as file:
        write_lines([chrom, "\tp", chrom, "-", pos, "\t0\t", pos], file)
    return _write_fam(selection, people, fam)


def write_dosage(selection: Selection, dosage: Path, fam: Path) -> list[str]:
    """A row for each locus's losses and one for its gains, in which 2 is every chromosome or more."""
    people, loci = _people(selection), selection.result.loci
    codes, names = pd.factorize(loci["chrom"])
    places = zip(
        np.array(_chromosomes(selection, names))[codes], words(loci["locus"]), loci["start"], strict=True
    )
    sites = [f"{chrom}\t{start + 1}\t{locus}" for chrom, locus, start in places]
    wanted = {"DEL": (loci["type"] != "gain").to_numpy(), "DUP": (loci["type"] != "loss").to_numpy()}
    with dosage.open("wb") as file:
        header = ["CHR", "POS", "SNP", "A1", "A2", *people["FID"].str.cat(people["IID"], sep=" ")]
        file.write(("\t".join(header) + "\n").encode())
        for block in selection.result.stored_genotypes().blocks():
            cells = {allele: _dosages(block, selection.columns, allele) for allele in wanted}
            for row, locus in enumerate(range(block.rows.start, block.rows.stop)):
                for allele in (allele for allele in wanted if wanted[allele][locus]):
                    values = cells[allele][row].tobytes().translate(None, b"\0")
                    file.write(f"{sites[locus]}_{allele}\t<{allele}>\tN".encode() + values + b"\n")
            selection.advance(block.rows.stop, len(loci))
    return _write_fam(selection, people, fam)


def _dosages(block: GenotypeBlock, columns: NDArray[np.intp], allele: str) -> NDArray[np.bytes_]:
    """PLINK counts a male's one X as two."""
    copies, ploidy = block.copies[:, columns], block.ploidy[:, columns]
    change = (ploidy - copies if allele == "DEL" else copies - ploidy).clip(0, ploidy)
    return _DOSAGE_TEXT[np.where((copies >= 0) & (ploidy > 0), change * (3 - ploidy), -1)]


def _chromosomes(selection: Selection, names: pd.Index) -> list[str]:
    return words(selection.standard_chromosomes(names))


def _people(selection: Selection) -> pd.DataFrame:
    """The six columns of a .fam. Parents are samples of the same family, or else 0."""
    samples = selection.samples
    names = np.array([*words(samples["sample"]), "0"], object)
    family, parents = find_families(samples)
    families = pd.Series(names[family], dtype=str)
    if given := find_column(samples, *FAMILY):
        codes, distinct = pd.factorize(samples[given])
        families = families.mask(codes >= 0, np.array([*words(distinct), ""], object)[codes])
    traits = samples.reindex(columns=[find_column(samples, "phenotype") or "phenotype"]).iloc[:, 0]
    is_number = pd.to_numeric(traits, errors="coerce").notna()
    return pd.DataFrame(
        {
            "FID": families,
            "IID": pd.Series(names[:-1], dtype=str),
            "father": names[parents[:, 0]],
            "mother": names[parents[:, 1]],
            "sex": samples["sex"].astype(object).map({"M": "1", "F": "2"}).fillna("0"),
            "phenotype": traits.astype(object).where(is_number, "-9"),
        }
    )


def _write_fam(selection: Selection, people: pd.DataFrame, path: Path) -> list[str]:
    with path.open("wb") as file:
        write_rows(people, file, header=False)
    return renaming_notes(selection.samples["sample"], people["IID"])
