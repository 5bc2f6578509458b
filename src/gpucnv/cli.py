"""The command line. Each command wraps the function of its name, and imports nothing heavy until it runs."""

import atexit
import gc
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import gpucnv
from gpucnv.store.urls import refuse_secrets

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


_INPUTS = "Signal files, a folder or list of them, or a cohort store's path or URL."
Inputs = Annotated[list[Path], Argument(metavar="INPUT", help=_INPUTS)]
OutFolder = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to write.")]
Samples = Annotated[Path | None, Option(metavar="SHEET", help="A table with a sample column, or a .fam.")]
Probes = Annotated[Path | None, Option(metavar="MAP", help="Probe positions, if the signal has none.")]
Baf = Annotated[Path | None, Option(metavar="TABLE", help="B allele frequencies, laid out like the signal.")]
Scale = Annotated[str | None, Option(metavar="log2|log10|linear|depth", help="What the values are.")]
Invert = Annotated[bool, Option("--invert", help="The ratios are of reference to sample: a dye swap.")]
Build = Annotated[str | None, Option(metavar="hg18|hg19|hg38", help="Places the pseudoautosomal regions.")]
SexChromosomes = Annotated[str | None, Option(metavar="X,Y|none", help="The input's names for X and Y.")]
ResultFolder = Annotated[Path, Argument(metavar="DIR", help="The folder of a finished run.")]
DeviceOption = Annotated[Device, Option(help="auto takes a GPU if there is one.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="The most to use.  [default: 2G]")]
OneBased = Annotated[bool, Option("--one-based", help="The start column counts from 1.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gpucnv {gpucnv.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find and genotype copy-number variants in whole cohorts.

    Start with: gpucnv run signal.tsv -o out
    """


@app.command()
def run(
    context: typer.Context,
    out: OutFolder,
    inputs: Annotated[list[Path] | None, Argument(metavar="INPUT", help=_INPUTS)] = None,
    calls: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Any tool's calls, or a matrix of copy numbers, in place of a caller; repeatable.",
        ),
    ] = None,
    samples: Samples = None,
    probes: Probes = None,
    baf: Baf = None,
    signal: Scale = None,
    invert: Invert = False,
    build: Build = None,
    sex_chromosomes: SexChromosomes = None,
    one_based: OneBased = False,
    waves: Annotated[str | None, Option(metavar="cohort|loess|gc|none", help="[default: cohort]")] = None,
    caller: Annotated[
        str | None, Option(metavar="joint|cnvfinder|cnvmix|mgvd|cbs|bayes", help="[default: joint]")
    ] = None,
    regions: Annotated[
        str | None,
        Option(metavar="own|reciprocal|cover|composite|graph|union|FILE.bed", help="[default: own]"),
    ] = None,
    genotyper: Annotated[
        str | None,
        Option(metavar="mixture|flank|overlap", help="[default: mixture after joint, else overlap]"),
    ] = None,
    refine: Annotated[
        bool | None,
        Option("--refine/--no-refine", help="Add credible intervals to every call.  [default: after bayes]"),
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="DIR", help="Call new samples against this finished run.")
    ] = None,
    paper: Annotated[
        str | None, Option(metavar="marioni|park|teo|zhang|ionita", help="That paper's methods and values.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME.FIELD=VALUE", help="Set a parameter; repeatable. See: gpucnv methods"),
    ] = None,
    annotate: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Name each locus's genes or known CNVs from a BED or GTF; repeatable."),
    ] = None,
    exclude: Annotated[
        Path | None, Option(metavar="FILE", help="Mark the calls in this BED's intervals.")
    ] = None,
    controls: Annotated[
        str | None,
        Option(metavar="COLUMN=VALUE", help="Test Hardy-Weinberg proportions in these samples only."),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Of bayes and --refine.  [default: 0]")] = None,
    device: DeviceOption = Device.auto,
    memory: Memory = None,
    work: Annotated[
        Path | None, Option(metavar="PATH|URL", help="Where to keep the cache.  [default: DIR/work]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="local|ADDRESS", help="Use all of this machine's GPUs, or a Dask cluster.")
    ] = None,
) -> None:
    """Call and genotype a cohort's CNVs."""
    from gpucnv import terminal

    with terminal.progress_bars() as progress:
        result = gpucnv.run(
            inputs or None,
            out,
            calls=calls or None,
            annotate=annotate or (),
            exclude=exclude,
            controls=controls,
            waves=waves,
            caller=caller,
            regions=regions,
            genotyper=genotyper,
            refine=refine,
            model=model,
            paper=paper,
            seed=seed,
            settings=dict(map(_setting, settings or [])),
            device=device.value,
            memory=memory,
            work=work,
            scheduler=scheduler,
            progress=progress,
            **_reading(context),
        )
    terminal.show_result(result)


@app.command()
def methods(name: Annotated[str | None, Argument(help="A method, such as cbs.")] = None) -> None:
    """List the methods, or one method's parameters."""
    from gpucnv.methods.choices import describe

    print(describe(name))


@app.command("import")
def import_(
    context: typer.Context,
    inputs: Inputs,
    out: Annotated[Path, Option("--out", "-o", metavar="STORE", help="A path or URL, such as cohort.zarr.")],
    samples: Samples = None,
    probes: Probes = None,
    baf: Baf = None,
    signal: Scale = None,
    invert: Invert = False,
    build: Build = None,
    sex_chromosomes: SexChromosomes = None,
    one_based: OneBased = False,
    memory: Memory = None,
) -> None:
    """Read signal files once into a cohort store."""
    from gpucnv import terminal

    with terminal.progress_bars() as progress:
        cohort = gpucnv.read(inputs, store=out, memory=memory, progress=progress, **_reading(context))
    terminal.show_cohort(cohort)


@app.command()
def simulate(
    out: OutFolder,
    platform: Annotated[str, Option(metavar="snp|oligo|bac|depth", help="The assay to imitate.")] = "snp",
    probes: Annotated[int, Option(metavar="N", help="How many probes.")] = 30_000,
    samples: Annotated[int, Option(metavar="N", help="How many samples.")] = 100,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same cohort.")] = 0,
    cnvs: Annotated[bool, Option(help="Without CNVs, every call is a false one.")] = True,
    text: Annotated[bool, Option("--text", help="Also write the signal as a wide table.")] = False,
    into: Annotated[
        Path | None, Option(metavar="STORE", help="Spike CNVs into a copy of this real cohort instead.")
    ] = None,
    max_carriers: Annotated[
        int | None, Option(metavar="N", help="The most carriers of a spiked CNV.  [default: 30% of samples]")
    ] = None,
) -> None:
    """Write a cohort whose CNVs are known."""
    from gpucnv import terminal

    with terminal.progress_bars("simulate"):
        simulation = gpucnv.simulate(
            out,
            platform=platform,
            probes=probes,
            samples=samples,
            seed=seed,
            cnvs=cnvs,
            text=text,
            into=into,
            max_carriers=max_carriers,
        )
    terminal.show_simulation(simulation)


@app.command()
def compare(
    calls: Annotated[
        Path, Argument(metavar="CALLS", help="A result folder, any tool's calls, or a list of regions.")
    ],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The truth or another method's answer, likewise.")],
    cohort: Annotated[
        Path | None,
        Option(metavar="STORE", help="Count overlap in these probes.  [default: a result folder's own]"),
    ] = None,
    overlap: Annotated[float, Option(metavar="SHARE", help="The reciprocal overlap of a match.")] = 0.5,
    passed: Annotated[bool, Option("--passed", help="Leave out samples that failed QC.")] = False,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="Known CNVs, to judge both sides' regions by.")
    ] = None,
    one_based: OneBased = False,
    out: Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="Also write the scores.")] = None,
) -> None:
    """Score calls against the truth."""
    from gpucnv import terminal

    comparison = gpucnv.compare(
        calls,
        truth,
        cohort=cohort,
        overlap=overlap,
        passed=passed,
        reference=reference,
        one_based=one_based,
        out=out,
    )
    terminal.show_scores(comparison)
    terminal.show_measures(comparison)


@app.command()
def associate(
    result: ResultFolder,
    trait: Annotated[str, Option(metavar="NAME", help="A column of the sample sheet.")],
    covariates: Annotated[str, Option(metavar="NAME,NAME", help="More columns, of numbers or text.")] = "",
    pcs: Annotated[int, Option(metavar="N", help="Principal components to add to the covariates.")] = 0,
    test: Annotated[
        str | None, Option(metavar="linear|logistic|groups", help="[default: by the trait's values]")
    ] = None,
    samples: Annotated[Path | None, Option(metavar="SHEET", help="A sheet with further columns.")] = None,
    related: Annotated[bool, Option("--related", help="Keep relatives.")] = False,
    out: Annotated[Path | None, Option("--out", "-o", metavar="DIR", help="Write the tables here.")] = None,
    device: DeviceOption = Device.auto,
) -> None:
    """Test a trait against every locus, and against each person's burden."""
    from gpucnv import terminal

    with terminal.progress_bars() as progress:
        association = gpucnv.associate(
            result,
            trait,
            covariates=covariates,
            pcs=pcs,
            test=test,
            samples=samples,
            related=related,
            out=out,
            device=device.value,
            progress=progress,
        )
    terminal.show_association(association, out)


@app.command()
def pca(
    result: ResultFolder,
    out: Annotated[Path, Option("--out", "-o", metavar="FILE", help="The table of scores.")],
    components: Annotated[int, Option(metavar="N", help="How many.")] = 10,
) -> None:
    """Find the principal components of the genotypes."""
    from gpucnv import terminal

    terminal.show_components(gpucnv.pca(result, components=components, out=out), out)


@app.command()
def export(
    result: ResultFolder,
    format: Annotated[
        str,
        Option(
            metavar="FORMAT",
            help="Calls: vcf, bed, seg, rawcnv or plink. Loci: genotypes or dosage. Signal: bedgraph.",
        ),
    ],
    out: Annotated[
        str, Option("--out", "-o", metavar="PATH", help="A file, a folder, or the stem of PLINK's files.")
    ],
    sample: Annotated[list[str] | None, Option(metavar="NAME", help="Only this one; repeatable.")] = None,
    all: Annotated[bool, Option("--all", help="Add failed samples and marked calls.")] = False,
    force: Annotated[bool, Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write a result in another tool's format."""
    from gpucnv import terminal

    with terminal.progress_bars() as progress:
        written = gpucnv.export(
            result, format, out, samples=sample or None, all=all, force=force, progress=progress
        )
    terminal.show_export(written)


@app.command()
def plot(
    context: typer.Context,
    kind: Annotated[str, Argument(metavar="KIND", help="One of those above.")],
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a finished run, or of associate.")],
    out: Annotated[Path, Option("--out", "-o", metavar="FILE", help="A .png, .svg or .pdf.")],
    sample: Annotated[str | None, Option(metavar="NAME", help="The sample, or a trio's child.")] = None,
    region: Annotated[
        str | None, Option(metavar="CHROM[:START-END]", help="Such as 22:24,000,000-24,300,000.")
    ] = None,
    locus: Annotated[
        str | None, Option(metavar="NAME", help="One from loci.tsv. It also serves as a region.")
    ] = None,
    leave_out: Annotated[
        str | None, Option(metavar="CHROM,CHROM", help="Chromosomes that dendrogram does not use.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="What colours dendrogram and pca.  [default: population]")
    ] = None,
    components: Annotated[str | None, Option(metavar="N,N", help="Those of pca.  [default: 1,2]")] = None,
    method: Annotated[
        str | None, Option(metavar="cover|composite|mgvd", help="Which sweep, if the run made two.")
    ] = None,
    dpi: Annotated[int, Option(metavar="N", min=30, max=1200, help="Dots per inch.")] = 150,
    force: Annotated[bool, Option("--force", help="Replace a file that exists.")] = False,
) -> None:
    """Draw a picture of a result.

    \b
    profile, trio                      a --sample's signal, BAF and calls
    heatmap, histogram                 all samples at a --locus
    calls, frequency                   the calls in a --region; all loci
    waves, dendrogram                  what the correction took off
    posterior, traces, bayes-factors   the ends of a --sample's CNVs in a --region
    qc, sex, pca                       a point for each sample
    sweep                              regions at other thresholds
    manhattan, qq                      what associate wrote to DIR
    """
    from gpucnv import terminal
    from gpucnv.plotting import save_plot

    with terminal.progress_bars("plot"):
        written = save_plot(**context.params)
    terminal.show_plot(written)


@app.command()
def demo(out: OutFolder = Path("gpucnv-demo")) -> None:
    """Simulate a small cohort, run it and score the calls."""
    from gpucnv import terminal

    with terminal.progress_bars() as progress:
        outcome = gpucnv.demo(out, progress=progress)
    terminal.show_demo(outcome)


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise gpucnv.GpucnvError(f"--set {text} has no value. Write NAME.FIELD=VALUE, as in cbs.alpha=0.001.")
    return key, value.strip()


def _reading(context: typer.Context) -> dict[str, Any]:
    names = ("samples", "probes", "baf", "signal", "invert", "build", "sex_chromosomes", "one_based")
    return {name: context.params[name] for name in names}


def main() -> None:
    # Importing and tracing make a million objects that last. Searching those takes a sixth of a small run.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    try:
        refuse_secrets(*sys.argv[1:])  # A usage error would repeat them.
        app(prog_name="gpucnv")
    except gpucnv.GpucnvError as error:
        sys.exit(f"gpucnv: {error}")
    except OSError as error:
        sys.exit(f"gpucnv: {error.filename}: {error.strerror}." if error.filename else f"gpucnv: {error}")
