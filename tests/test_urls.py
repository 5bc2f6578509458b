"""Stores and caches in a bucket."""

import json
import os
import shutil
import subprocess
import sys
import traceback
import uuid

import distributed
import fsspec
import numpy as np
import pandas as pd
import pytest
import s3
import s3fs
import upath
import zarr
from planted import Planted

import gpucnv
from gpucnv import GpucnvError
from gpucnv.methods.joint.genotyping import Genotyper
from gpucnv.methods.joint.scanning import Scanner
from gpucnv.store import staging
from gpucnv.store.arrays import read_array

PLANTED = Planted().with_baf().plant(100, 120, slice(5), 1).plant(2000, 2030, [7], 3)


@pytest.fixture(scope="module", autouse=True)
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("s3")
    (root / "bucket").mkdir()
    with (
        s3.serving(root) as environment,
        pytest.MonkeyPatch.context() as patch,
        zarr.config.set({"async.concurrency": 10}),
    ):
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        patch.setattr(fsspec.config, "conf", {})
        for name, value in environment.items():
            patch.setenv(name, value)
        yield root


@pytest.fixture
def url():
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture
def bucket():
    return s3fs.S3FileSystem(use_listings_cache=False)


@pytest.fixture
def new_clients():
    """A client reads the environment once."""
    s3fs.S3FileSystem.clear_instance_cache()
    yield
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    for name in ("signal", "baf"):
        table = pd.DataFrame(getattr(PLANTED, name), columns=PLANTED.names).round(3)
        table.assign(chrom=PLANTED.chrom, pos=PLANTED.pos).to_csv(
            folder / f"{name}.tsv", sep="\t", index=False
        )
    return {"inputs": folder / "signal.tsv", "baf": folder / "baf.tsv"}


@pytest.fixture(scope="module")
def reference(text, tmp_path_factory):
    result = gpucnv.run(out=tmp_path_factory.mktemp("reference"), **text)
    assert len(result.calls) >= 2
    return result


def small(value, store, **options):
    return gpucnv.from_arrays(
        np.full((3, 2), value), chrom="1", pos=[1, 2, 3], signal="log2", store=store, **options
    )


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


def interrupt(*_):
    raise KeyboardInterrupt


def assert_same(result, reference):
    for name in ("calls.tsv", "loci.tsv", "samples.tsv", "genotypes.vcf.gz"):
        assert (result.path / name).read_bytes() == (reference.path / name).read_bytes()
    pd.testing.assert_frame_equal(gpucnv.load(result.path).signal("2").wave, reference.signal("2").wave)


def test_a_store_in_a_bucket_serves_wherever_one_is_taken(text, reference, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = [sys.executable, "-m", "gpucnv", "import", text["inputs"], "--baf", text["baf"], "-o", url]
    imported = subprocess.run(command, capture_output=True, text=True)
    assert (imported.stdout.split()[-1], imported.stderr) == (url, "")
    result = gpucnv.run(url, "out")
    assert_same(result, reference)
    assert result.record["parameters"]["inputs"] == [url] and zarr.config.get("async.concurrency") > 10
    assert gpucnv.compare("out/calls.tsv", "out/calls.tsv", cohort=url).cohort.n_probes == 3000
    assert gpucnv.simulate("spiked", into=url).cohort.n_samples == 16
    assert names(tmp_path) == ["out", "spiked"]


def test_a_new_machine_resumes_from_a_bucket(text, reference, url, bucket, tmp_path, monkeypatch):
    out = tmp_path / "out"
    bucket.pipe(f"{url}/steps/thesis", b"mine")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Genotyper, "__call__", interrupt)
        gpucnv.run(out=out, work=url, **text)
    shutil.rmtree(out)
    (marker,) = bucket.glob(f"{url}/*/.made-by-gpucnv")
    cache = marker.rpartition("/")[0]
    stale = [f"{cache}/steps/old-{'0' * 16}/0.npz", f"{cache}/cohorts/{'0' * 32}.zarr/signal/c/0/0"]
    bucket.pipe(dict.fromkeys(stale, b"old"))
    monkeypatch.setattr(Scanner, "looks", interrupt)
    monkeypatch.setattr(gpucnv.cache, "read", interrupt)
    result = gpucnv.run(out=out, work=url, **text)
    assert_same(result, reference)
    assert not (out / "work").exists() and not any(map(bucket.exists, stale))
    assert bucket.cat(f"{url}/steps/thesis") == b"mine"
    assert gpucnv.export(result, "bedgraph", tmp_path / "tracks", samples="s7").files[0].stat().st_size
    assert json.loads((out / "run.json").read_text())["parameters"]["work"] == url
    written = b"".join(file.read_bytes() for file in out.rglob("*") if file.is_file())
    assert s3.KEY.encode() not in written and s3.SECRET.encode() not in written

    bucket.rm(bucket.glob(f"{cache}/cohorts/*/signal/c/0/0"))
    with pytest.raises(GpucnvError, match=f"is damaged.*missing. Delete the cache s3://{cache} "):
        result.signal("1")


def test_workers_keep_their_blocks_in_a_bucket(text, reference, url, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        result = gpucnv.run(gpucnv.read(**text), tmp_path, work=url, scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 5
    assert_same(result, reference)


def test_a_half_replaced_store_does_not_open(url, bucket, monkeypatch):
    small(0.1, url, baf=np.zeros((3, 2)))
    write_file = staging.write_file
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            staging,
            "write_file",
            lambda file, content: (interrupt if "/start/" in str(file) else write_file)(file, content),
        )
        small(0.2, url)
    with pytest.raises(GpucnvError, match="is unfinished"):
        gpucnv.read(url)
    np.testing.assert_allclose(read_array(small(0.3, url).signal), 0.3)
    assert not bucket.find(f"{url}/baf")


def test_two_imports_at_once_leave_no_store_that_opens(url, monkeypatch):
    on_cores = staging.on_cores

    def overtaken(*work):
        monkeypatch.setattr(staging, "on_cores", on_cores)
        small(0.2, url)
        return on_cores(*work)

    monkeypatch.setattr(staging, "on_cores", overtaken)
    with pytest.raises(GpucnvError, match="at the same time"):
        small(0.1, url)
    with pytest.raises(GpucnvError, match="is unfinished"):
        gpucnv.read(url)


def test_the_users_objects_are_not_replaced(url, bucket):
    bucket.pipe(f"{url}/signal.tsv", b"mine")
    for place in (url, f"{url}/signal.tsv", "s3://bucket"):
        with pytest.raises(GpucnvError, match="not replaced"):
            small(0.1, place)
    with pytest.raises(GpucnvError, match="without"):
        small(0.1, f"{url}*")
    with pytest.raises(GpucnvError, match="no cohort store at .* must be local"):
        gpucnv.read(f"{url}/signal.tsv")
    assert bucket.cat(url, recursive=True, on_error="omit") == {f"{url[5:]}/signal.tsv": b"mine"}


@pytest.mark.parametrize("fault", ["credentials", "bucket", "endpoint"])
def test_a_bucket_out_of_reach(text, server, tmp_path, monkeypatch, new_clients, fault):
    url = "s3://absent/a" if fault == "bucket" else "s3://bucket/a"
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    if fault == "credentials":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    if fault == "endpoint":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3.free_port()}")
    for attempt in (
        lambda: gpucnv.read(url),
        lambda: gpucnv.read(store=url, **text),
        lambda: gpucnv.run(out=tmp_path / "out", work=url, **text),
    ):
        with pytest.raises(GpucnvError, match=f"(Check the|The) {fault}"):
            attempt()
    assert names(server) == ["bucket"] and not names(tmp_path)


def test_a_server_that_goes_away_is_not_a_damaged_store(tmp_path, monkeypatch, new_clients):
    (tmp_path / "bucket").mkdir()
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    with s3.serving(tmp_path) as environment:
        monkeypatch.setenv("AWS_ENDPOINT_URL", environment["AWS_ENDPOINT_URL"])
        cohort = small(0.1, "s3://bucket/a")
    with pytest.raises(GpucnvError, match="Cannot reach s3://bucket/a"):
        read_array(cohort.signal)


def test_a_backend_that_is_missing(monkeypatch):
    with pytest.raises(GpucnvError, match="not a kind of URL"):
        gpucnv.read("s4://bucket/a")
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, "s3", raising=False)
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(GpucnvError, match=r"pip install .gpucnv\[s3\]"):
        gpucnv.read("s3://bucket/a")


@pytest.mark.parametrize("option", ["inputs", "out", "work", "scheduler", "samples", "calls", "model"])
@pytest.mark.parametrize("form", ["s3://me:{}@bucket/a", "s3://me:a/{}@bucket", "s3://bucket/a?Signature={}"])
def test_secrets_are_refused_unseen(text, tmp_path, option, form):
    with pytest.raises(GpucnvError, match="in the environment") as caught:
        gpucnv.run(**{**text, "out": tmp_path, option: form.format(s3.SECRET)})
    assert s3.SECRET not in "".join(traceback.format_exception(caught.value))
    assert not names(tmp_path)


def test_options_that_a_result_would_forget_are_refused():
    with pytest.raises(GpucnvError, match="could not keep the options"):
        gpucnv.read(upath.UPath("s3://bucket/a", key=s3.KEY, secret=s3.SECRET))


@pytest.mark.parametrize(
    "arguments",
    [
        "run a -o URL",
        "run a -o b --samples URL",
        "run --calls URL -o b",
        "import a --probes URL -o b",
        "compare a b -o URL",
        "simulate -o URL",
        "demo -o URL",
        "export a --format bed -o URL",
        "export URL --format bed -o b",
        "associate a --trait t -o URL",
        "pca a -o URL",
    ],
)
def test_what_must_be_local(command, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for url, message in {"s3://bucket/a": "s3://bucket/a is a URL", "s3://a:b@bucket": "password"}.items():
        with pytest.raises(SystemExit, match=message):
            command(*arguments.replace("URL", url).split())
    assert not names(tmp_path)
