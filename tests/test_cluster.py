"""Blocks on Dask's worker processes give the results of one process."""

import os
import signal
import socket
import ssl
import time
from contextlib import nullcontext
from dataclasses import replace

import distributed
import pandas as pd
import psutil
import pytest
from planted import Planted

import gpucnv
from gpucnv.store import cluster as clusters


@pytest.fixture(scope="module")
def cohort():
    return Planted().with_baf().plant(100, 120, slice(5), 1).plant(2000, 2030, [7], 3).cohort()


@pytest.fixture(scope="module")
def reference(cohort, tmp_path_factory):
    return gpucnv.run(cohort, tmp_path_factory.mktemp("reference"))


@pytest.fixture(scope="module")
def local():
    with clusters._local_cluster("cpu") as cluster:
        yield cluster


@pytest.fixture
def reusing(local, monkeypatch):
    """Starting workers takes seconds, so the tests share theirs."""
    monkeypatch.setattr(clusters, "_local_cluster", lambda device: nullcontext(local))


def assert_same(result, reference):
    assert len(reference.calls) >= 1
    pd.testing.assert_frame_equal(result.calls, reference.calls)
    pd.testing.assert_frame_equal(result.genotypes(), reference.genotypes())


def test_a_local_cluster_is_private(local):
    processes = [psutil.Process(), *(psutil.Process(nanny.pid) for nanny in local.workers.values())]
    listening = [
        each for process in processes for each in process.net_connections() if each.status == "LISTEN"
    ]
    assert len(listening) >= 5 and {each.laddr.ip for each in listening} == {"127.0.0.1"}
    stranger = ssl.create_default_context()
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    with (
        pytest.raises(ssl.SSLError, match="(?i)certificate.required|EOF"),
        stranger.wrap_socket(socket.create_connection(("127.0.0.1", local.scheduler.port), 10)) as connection,
    ):
        connection.recv(1)


@pytest.mark.parametrize(
    "methods",
    [
        {},
        pytest.param({"caller": "cbs", "waves": "loess", "genotyper": "mixture"}, marks=pytest.mark.slow),
        {"caller": "mgvd"},
        {"caller": "cnvmix"},
    ],
)
def test_workers_give_the_same_results(cohort, reusing, tmp_path, monkeypatch, methods):
    monkeypatch.chdir(tmp_path)  # The workers stay where they were.
    assert_same(
        gpucnv.run(cohort, "far", scheduler="local", **methods), gpucnv.run(cohort, "here", **methods)
    )


def test_a_worker_killed_during_a_block(local, reusing, tmp_path):
    def work(number):
        if number == 3 and not (tmp_path / "victim").exists():
            (tmp_path / "victim").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        (tmp_path / f"{number}.done").write_text(str(os.getpid()))

    with clusters.connect("local", "cpu", tmp_path) as cluster:
        assert len(list(cluster.map(work, range(8)))) == 8
    assert len(list(tmp_path.glob("*.done"))) == 8
    assert (tmp_path / "3.done").read_text() not in ((tmp_path / "victim").read_text(), str(os.getpid()))


def test_a_worker_killed_during_a_run(cohort, reference, local, reusing, tmp_path):
    killed = []

    def kill_one(label, done, total):
        if label == "Genotyping" and not killed:
            killed.append(local.workers[0].pid)
            os.kill(killed[0], signal.SIGKILL)

    result = gpucnv.run(cohort, tmp_path, scheduler="local", progress=kill_one)
    assert_same(result, reference)
    assert killed


def test_workers_that_cannot_do_the_work_say_why(cohort, reusing, tmp_path, monkeypatch):
    with pytest.raises(gpucnv.GpucnvError, match="GPU"):
        gpucnv.run(cohort, tmp_path, scheduler="local", device="gpu")
    with clusters.connect("local", "cpu", tmp_path) as cluster:
        with pytest.raises(gpucnv.GpucnvError, match="cannot see .*elsewhere"):
            list(replace(cluster, work=tmp_path / "elsewhere").map(time.sleep, [0]))
        monkeypatch.setattr(clusters, "code_version", lambda: "other")
        with pytest.raises(gpucnv.GpucnvError, match="has another gpucnv"):
            list(cluster.map(time.sleep, [0]))


def test_a_cluster_is_joined_by_address_and_left_running(cohort, reference, tmp_path, monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as theirs:
        address = theirs.scheduler_address
        assert_same(gpucnv.run(cohort, tmp_path, scheduler=address), reference)
        assert theirs.scheduler.n_tasks > 5 and len(theirs.scheduler.workers) == 1
    monkeypatch.setattr(clusters, "_CONNECT_SECONDS", 0.5)
    with pytest.raises(gpucnv.GpucnvError, match="No Dask scheduler answers"):
        gpucnv.run(cohort, tmp_path, scheduler=address)
