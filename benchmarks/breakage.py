"""Runs that are killed, or whose disk fills, and are then started again."""

import errno
import itertools
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial

import gpucnv
from benchmarks.setting import scratch

PROBES, SAMPLES = 60_000, 48
KILLS, FILLS = 20, 12
COMPARED = ("calls.tsv", "loci.tsv", "samples.tsv", "genotypes.vcf.gz", "genotypes.vcf.gz.tbi")
# What first appears in the result folder in each phase.
PHASES = {
    "import": "work/cohorts",
    "steps": "work/steps",
    "writing": ".gpucnv/staged/result.zarr",
    "end": "run.json",
}
_POLL_SECONDS = 0.002


def main(options):
    with scratch() as folder:
        gpucnv.simulate(folder / "text", probes=PROBES, samples=SAMPLES, seed=options.seeds[0], text=True)
        start = partial(_start, folder / "text")
        _phase_seconds(start, folder / "compiling")
        seconds = _phase_seconds(start, unbroken := folder / "unbroken")
        trials = partial(_trials, start, unbroken, seconds, random.Random(options.seeds[0]))
        print(f"{PROBES:,} probes x {SAMPLES} samples with BAF, from text")
        wrong = trials("SIGKILL", KILLS, folder / "out", subprocess.Popen.kill)
        with _small_disk(disk := folder / "disk") as mounted:
            name, harm = ("full tmpfs", partial(_fill, disk)) if mounted else ("RLIMIT_FSIZE", _limit_files)
            wrong += trials(name, FILLS, disk / "out", harm)
    if wrong:
        raise SystemExit(f"{wrong} trials went wrong.")


def _start(text, out):
    command = [
        sys.executable,
        "-m",
        "gpucnv",
        "run",
        text / "signal.tsv",
        "--baf",
        text / "baf.tsv",
        "-o",
        out,
    ]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def _await(phase, process, out):
    while process.poll() is None and not (out / PHASES[phase]).exists():
        time.sleep(_POLL_SECONDS)
    if process.returncode:
        raise SystemExit(f"A run failed unharmed:\n{process.communicate()[1]}")
    return time.perf_counter()


def _phase_seconds(start, out):
    process = start(out)
    began = {phase: _await(phase, process, out) for phase in PHASES}
    process.communicate()
    return {phase: began[later] - began[phase] for phase, later in itertools.pairwise(PHASES)}


def _trials(start, unbroken, seconds, rng, name, count, out, harm):
    """The phases take turns, since the short ones would otherwise hardly be hit. Returns the failures."""
    outcomes, wrong = Counter(), 0
    for phase in itertools.islice(itertools.cycle(seconds), count):
        process = _paused_in(phase, start, out, seconds, rng)
        harm(process)
        process.send_signal(signal.SIGCONT)
        ending = _ending(process)
        (out.parent / "ballast").unlink(missing_ok=True)
        faults = _faults(_ending(start(out)), out, unbroken)
        wrong += bool(faults) or ending.startswith("crashed")
        outcomes[phase, ending, "; ".join(faults) or "identical"] += 1
        shutil.rmtree(out)
    for (phase, ending, again), times in sorted(outcomes.items()):
        print(f"{name} in {phase}, {times} times: {ending}. Run again: {again}")
    return wrong


def _paused_in(phase, start, out, seconds, rng):
    """A run stopped at a random moment of the phase. One that has already passed it is thrown away."""
    while True:
        process = start(out)
        _await(phase, process, out)
        time.sleep(delay := rng.random() * seconds[phase])
        process.send_signal(signal.SIGSTOP)
        if [each for each, sign in PHASES.items() if (out / sign).exists()][-1] == phase:
            return process
        seconds[phase] = delay
        process.kill()
        process.communicate()
        shutil.rmtree(out)


def _ending(process):
    message = process.communicate()[1].strip()
    if (
        process.returncode == 1
        and message.startswith("gpucnv: ")
        and "Make room" in message
        and "\n" not in message
    ):
        return "one message"
    endings = {0: "finished", -signal.SIGKILL: "killed"}
    return endings.get(process.returncode, f"crashed with status {process.returncode}: {message[-600:]}")


def _faults(ending, out, unbroken):
    if ending != "finished":
        return [ending]
    changed = [name for name in COMPARED if (out / name).read_bytes() != (unbroken / name).read_bytes()]
    found, expected = ({path.relative_to(each) for path in each.rglob("*")} for each in (out, unbroken))
    return [f"{name} differs" for name in changed] + [f"{path} is left" for path in sorted(found - expected)]


@contextmanager
def _small_disk(folder):
    """Yields whether one could be mounted, which needs root."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=200m", "gpucnv-breakage", folder]
    mounted = subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)


def _fill(disk, process):
    with (disk / "ballast").open("wb", buffering=0) as ballast:
        try:
            while True:
                ballast.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def _limit_files(process):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1024, 1024))
