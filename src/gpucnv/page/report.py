"""Putting a run's tables and evidence into the page."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from gpucnv.page import sections
from gpucnv.page.citing import used_methods
from gpucnv.page.evidence import STEPS_PER_LOG2, locus_evidence, wave_example
from gpucnv.page.sections import Table, shortened
from gpucnv.page.summary import doubts, headline, size
from gpucnv.population.roster import Roster
from gpucnv.store.genotypes import Genotypes
from gpucnv.store.signal import StoredSignal

MOST_BYTES = 10_000_000
# The most rows of loci, of loci with evidence, of samples, and of any other table.
_LOCI, _EVIDENCE, _SAMPLES, _ROWS = 5000, 800, 5000, 200
_CALLS_PER_LOCUS, _EVIDENCE_GENOTYPES = 10, 1 << 24
_MOST_NOTES, _LONGEST_NOTE = 40, 600
# Of an absolute path. The page may be passed on, and they name the user.
_FOLDERS = re.compile(r"(?<![^\s('])([A-Za-z]:)?[/\\]+([^/\\]*[^/\\\s][/\\])+")
_LOCUS = ["locus", "name", "chrom", "start", "end", "type", "probes", "carriers", "carrier_frequency"]
_LOCUS += ["allele_frequency", "hwe_p", "inherited_share", "batch_p", "filter"]


@dataclass(frozen=True)
class Report:
    """`tables` are those of the result folder, whose loci end in so many columns of `annotations`."""

    record: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    annotations: int
    roster: Roster
    genotypes: Genotypes | None
    signal: StoredSignal | None

    def write(self, path: Path) -> None:
        """Only very long names outgrow the limit, and then the tables get shorter."""
        thinning = 1
        while len(page := self._page(thinning)) > MOST_BYTES and thinning < _LOCI:
            thinning *= 4
        path.write_bytes(page)

    def _page(self, thinning: int) -> bytes:
        record, samples = self.record, self.tables["samples"]
        tables = {"samples": sections.sample_table(samples, _SAMPLES // thinning)}
        wave, evidence, family = self.signal and wave_example(samples, self.signal), {}, None
        if self.genotypes:
            calls, every = self.tables["calls"], self.tables["loci"]
            loci = sections.by_interest(every)[: _LOCI // thinning]
            detailed = loci[: min(_EVIDENCE, _EVIDENCE_GENOTYPES // len(samples)) // thinning].sort_index()
            if self.signal:
                evidence = locus_evidence(detailed, self.roster.shaping, self.genotypes, self.signal)
            annotated = loci.columns[loci.shape[1] - self.annotations :]
            shown = [*_LOCUS, *annotated.drop(_LOCUS, errors="ignore")]
            columns = loci.filter(shown).dropna(axis=1, how="all")
            family = sections.family_checks(calls, every, self.roster, _ROWS // thinning)
            tables |= {
                "loci": Table.of(columns.sort_index().reset_index(names="_row"), len(loci), len(every)),
                "calls": sections.calls_at(calls, detailed, _CALLS_PER_LOCUS),
                "long": sections.long_events(calls, _ROWS // thinning),
                **{name: family[name] for name in ("trios", "de_novo")},
            }
        named = {each for locus in evidence.values() for each in locus["samples"]}
        names = samples["sample"].to_numpy(object)
        data = {
            "tables": {name: table._asdict() for name, table in tables.items()},
            "evidence": evidence,
            "names": {each: shortened(names[each]) for each in named | ({wave["sample"]} if wave else set())},
            "steps": STEPS_PER_LOG2,
            "wave": wave,
        }
        notes = [_FOLDERS.sub("", note) for note in doubts(record, samples)]
        return (
            _template()
            .render(
                record=record,
                headline=self.genotypes and shortened(headline(record, tables["loci"].total), _LONGEST_NOTE),
                size=size(record["probes"] and record["probes"]["used"], len(samples)),
                notes=[shortened(note, _LONGEST_NOTE) for note in notes[:_MOST_NOTES]],
                more_notes=len(notes[_MOST_NOTES:]),
                detailed=len(detailed) if self.genotypes else 0,
                tables=tables,
                family=family,
                methods=used_methods(record["parameters"]),
                data=data,
            )
            .encode(errors="replace")
        )


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["number"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")
