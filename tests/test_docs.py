"""The manual's examples run, a page at a time and in order, and its links lead somewhere."""

import gzip
import re
import runpy
import shlex
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
import vendors
import xarray
from examples import ROOT, small_and_offscreen  # noqa: F401
from planted import Planted

import gpucnv
from gpucnv import cli, job

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# These need a cluster or a bucket, or are run word for word in test_cli. Other programs are left alone.
ONLY_PARSED = re.compile(r"--scheduler|://|^gpucnv demo")
# These are slow and have tests of their own, so they stop once their methods and values are accepted.
COSTLY = re.compile(r"--paper|--caller|--refine|--set")
SCRIPT = "python scripts/reprocess_hapmap.py "


class Accepted(Exception):
    pass


def examples(page):
    """Each block of Python and each of our commands, with its language."""
    text = page.read_text(encoding="utf-8")
    for block in FENCE.finditer(text):
        line = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            yield "python", "\n" * line + block[2]
        else:
            commands = block[2].replace("\\\n", " ").splitlines()
            yield from (("shell", each) for each in commands if each.startswith(("gpucnv ", SCRIPT)))


def run_command(line):
    arguments, command = shlex.split(line, comments=True)[1:], typer.main.get_command(cli.app)
    if line.startswith(SCRIPT):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "exists", lambda _: True)
            runpy.run_path(str(ROOT / arguments[0]))["parse"](arguments[1:])
    elif ONLY_PARSED.search(line):
        command.commands[arguments[0]].make_context(arguments[0], arguments[1:])
    elif COSTLY.search(line):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Accepted):
            patch.setattr(job.Job, "run", accept)
            command.main(arguments, standalone_mode=False)
    else:
        assert not command.main(arguments, standalone_mode=False)


def accept(job, _):
    job.plan.files()
    raise Accepted


def planted_cohort():
    planted = Planted(samples=32, chromosomes=dict.fromkeys(["15", "19", "22"], 1300))
    planted.names[:2] = "NA06985", "NA12878"
    planted.pos += 22_820_000  # The examples' region is then the last 120 probes.
    for number, first in enumerate(range(110, 3700, 260)):
        planted.plant(first, first + 20, planted.rng.choice(32, 6, replace=False), 1 + 2 * (number % 2))
    return planted.plant(3790, 3810, [0, 1], 1).plant(3850, 3865, [0, 1], 1)


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """A folder of the files that the examples name, and the variables that they take as given."""
    folder, planted = tmp_path_factory.mktemp("stock"), planted_cohort()
    probes = pd.DataFrame({"chrom": planted.chrom, "pos": planted.pos})
    probes.insert(0, "probe", [f"rs{row}" for row in probes.index])
    log2 = pd.DataFrame(planted.signal.round(3), columns=planted.names)
    sheet = pd.DataFrame({"sample": planted.names, "age": planted.rng.integers(20, 70, 32)})
    labels = {"sex": "MF", "status": ["case", "case", "control"], "batch": "aabbb", "population": "ABCABCA"}
    sheet = sheet.assign(**{name: np.resize(list(values), 32) for name, values in labels.items()})
    sheet.loc[2, ["father", "mother"]] = planted.names[:2]
    texts = {
        "signal.tsv": vendors.table(frame := probes.join(log2)),
        "cohort/signal.tsv": vendors.table(frame),
        "new_sample.txt": vendors.table(probes.assign(log2=log2["s9"])),
        "samples.tsv": vendors.table(sheet),
        "array.pfb": vendors.table(probes.set_axis(["Name", "Chr", "Position"], axis=1).assign(PFB=0.5)),
        "known.bed": "22\t24000000\t24100000\n",
        "genes.gtf": '22\tsource\tgene\t24000001\t24100000\t.\t+\t.\tgene_id "G1"; gene_name "GENE1";\n',
    }
    for name in ("cohort", "ukb"):
        (folder / name).mkdir()
    for name, text in texts.items():
        vendors.save(folder, name, text)
    vendors.biobank(vendors.make_truth(), folder / "ukb")
    geo = vendors.geo(vendors.Truth(probes, log2, None, None), folder)["inputs"]
    for file in geo:
        (folder / f"GSE1_{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), 1))

    cohort = gpucnv.read(folder / "signal.tsv", samples=sheet, store=folder / "cohort.zarr")
    result = gpucnv.run(cohort, folder / "out")
    gpucnv.export(result, "rawcnv", folder / "penncnv.rawcnv")
    gpucnv.export(result, "seg", folder / "calls.seg")
    gpucnv.associate(result, "status", out=folder / "status")
    shutil.copy(folder / "out/calls.tsv", folder / "truth.tsv")
    given = {"gpucnv": gpucnv, "xarray": xarray, "cohort": cohort, "frame": frame, "sheet": sheet}
    given |= {"log2": planted.signal, "chrom": planted.chrom, "pos": planted.pos, "names": planted.names}
    return folder, given | {"table": result.calls, "truth": result.calls}


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples_run(page, stock, tmp_path):
    shutil.copytree(stock[0], tmp_path, dirs_exist_ok=True)
    variables = stock[1] | {"result": gpucnv.load("out")}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page, "exec"), variables)
        else:
            print("$", code)
            # No planted CNV has the ends that a page gives its locus.
            run_command(re.sub(r"(?<=--locus )\S+", stock[1]["table"]["locus"][0], code))


@pytest.mark.parametrize(
    "line",
    [
        "gpucnv run missing.tsv -o out",
        "gpucnv run cohort.zarr -o out --scheduler local --wrong",
        "gpucnv run signal.tsv -o out --caller bayes --set bayes.wrong=1",
    ],
)
def test_a_wrong_example_fails_however_it_is_tried(line):
    with pytest.raises(Exception, match="missing.tsv|wrong"):
        run_command(line)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub names the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    names = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{repeat}" if repeat else name for name in names for repeat in range(names[name])}


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or anchor and anchor not in anchors(target):
            broken.append(f"{page.name}: {link}")
    assert len(links) > 100 and not broken
