"""Running DNAcopy, limma and mclust, one R process to a core."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs

SCRIPT = Path(__file__).with_name("peers.R")
CACHE = platformdirs.user_cache_path("gpucnv") / "benchmark"
_NEEDS = "This needs R and its peers. On Debian: apt-get install r-bioc-dnacopy r-bioc-limma r-cran-mclust"


def ask(peer, log2, chrom=None, setting=0, seed=1):
    """The peer's answers for each column, and the seconds it took.

    The time leaves out starting R and reading, and assumes that the cores are evenly loaded.
    """
    if not shutil.which("Rscript"):
        raise SystemExit(_NEEDS)
    numbers = (np.zeros(len(log2)) if chrom is None else pd.factorize(chrom)[0]).astype(np.int32)
    cores = len(os.sched_getaffinity(0))
    shares = np.array_split(np.arange(log2.shape[1]), min(cores, log2.shape[1]))
    with ThreadPoolExecutor(cores) as pool:
        tables, seconds = zip(
            *pool.map(lambda share: _run(peer, setting, seed, log2, numbers, share), shares), strict=True
        )
    return pd.concat(tables, ignore_index=True), sum(seconds) / cores


def cached_segments(log2, chrom):
    content = log2.tobytes() + pd.factorize(chrom)[0].tobytes() + SCRIPT.read_bytes()
    path = CACHE / f"{hashlib.sha256(content).hexdigest()[:32]}.parquet"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        ask("DNAcopy", log2, chrom)[0].to_parquet(path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
    return pd.read_parquet(path)


def _run(peer, setting, seed, log2, numbers, columns):
    with tempfile.TemporaryDirectory() as folder:
        values, found = Path(folder, "values"), Path(folder, "answers.csv")
        values.write_bytes(numbers.tobytes() + log2[:, columns].T.astype(np.float32).tobytes())
        command = [
            "Rscript",
            SCRIPT,
            peer,
            str(setting),
            values,
            found,
            str(len(log2)),
            str(len(columns)),
            str(seed),
        ]
        done = subprocess.run(command, stdout=subprocess.PIPE)
        if done.returncode:
            raise SystemExit(f"{peer} failed. {_NEEDS}")
        answers = pd.read_csv(found)
    return answers.assign(column=columns[answers["column"]]), float(done.stdout)
