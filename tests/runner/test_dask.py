"""A real Dask cluster on this machine, with two worker processes."""

import json
import os
import pickle
import shutil
import socket
import sys
from contextlib import closing
from itertools import count, islice
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.runner.harness import COPY, backend, suite_of, tosavec
from tests.runner.test_isolation import eventually
from tests.runner.test_side_effects import needs_fenv, subnormal_suite
from tosavec.cli.main import main
from tosavec.runner.sources import Stored
from tosavec.runner.workers.dask import connect
from tosavec.runner.workers.parcels import portable
from tosavec.schemas.errors import BadInput

distributed = pytest.importorskip("distributed")


def local_cluster(workers, folder):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(folder),
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its workers start in an empty folder, so a relative path of the client's means nothing."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("cluster"))
        patch.syspath_prepend(Path(__file__).parents[1] / "explore")
        patch.syspath_prepend(Path(__file__).parent)
        with local_cluster(2, os.getcwd()) as started:
            yield started


def report_of(tmp_path, *words):
    report = tmp_path / "report.json"
    words = [*words, "-j", 1, "--json", report]
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 1, done.output
    return json.loads(report.read_text())


@pytest.mark.parametrize(
    ("words", "fault", "key"),
    [
        ("run --op intdiv --tier standard", "intdiv_floors", "tests"),
        ("sweep --op tanh --dtype fp16 --chunk 2048", "linear_region_too_wide", "sweeps"),
    ],
)
def test_verdicts_are_the_same_when_a_worker_is_killed(cluster, tmp_path, words, fault, key):
    with distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        victim = min(client.run(os.getpid).values())
    killer = "--backend", "sweepers:KillsItsDaskWorker", f"--backend-option=folder={tmp_path}"
    flags = *words.split(), *killer, f"--backend-option=fault={fault}"
    local = report_of(tmp_path, *flags)
    (tmp_path / str(victim)).touch()
    remote = report_of(tmp_path, *flags, "--scheduler", cluster.scheduler_address)
    assert not (tmp_path / str(victim)).exists()
    for test in local[key] + remote[key]:
        test.pop("rerun", None)
    assert remote[key] == local[key]


def test_fuzz_counts_and_shrinks_as_it_does_locally(cluster, tmp_path):
    flags = "fuzz", "--fault", "intdiv_floors", "--op", "intdiv,abs", "--tests", 40
    local = report_of(tmp_path, *flags)
    remote = report_of(tmp_path, *flags, "--scheduler", cluster.scheduler_address)
    assert remote["summary"] == local["summary"]
    assert sum("shrunk" in test for test in remote["tests"]) == 1


@pytest.mark.parametrize(("deed", "message"), [("segfault", "SIGSEGV"), ("hang", "timed out")])
def test_a_crash_or_a_hang_costs_one_test(cluster, tmp_path, deed, message):
    suite = suite_of(tmp_path, "a", "bad", "c")
    flags = "--scheduler", cluster.scheduler_address, "--timeout", 1 if deed == "hang" else 60
    done = tosavec("run", suite, *backend("Identity", deed=deed), *flags)
    assert done.statuses == {"a": "pass", "bad": "error", "c": "pass"}
    assert message in done.tests["bad"]["message"]


@needs_fenv
def test_flushing_in_the_implementation_changes_no_verdict(cluster, tmp_path):
    flags = *backend("Flushing"), "--scheduler", cluster.scheduler_address
    done = tosavec("run", subnormal_suite(tmp_path), *flags)
    assert done.statuses == {"abs": "fail", "equal": "pass"}


def test_an_endless_stream_is_drawn_as_it_is_needed(cluster):
    items = count()
    with connect(cluster.scheduler_address) as pool, closing(pool.map(list, items, 9)) as answers:
        assert all(item == answer for item, answer in islice(answers, 50))
    assert next(items) <= 50 + 2 * 3 * 32  # three batches for each worker


def test_a_result_that_is_lost_with_the_last_worker_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr("tosavec.runner.workers.dask.NO_WORKERS", 3)
    with local_cluster(1, tmp_path) as lone, connect(lone.scheduler_address) as pool:
        answers = pool.map(list, [1, 2], 9)
        next(answers)
        assert eventually(lambda: all(f.status == "finished" for f in pool.client.futures.values()))
        lone.scale(0)
        assert eventually(lambda: not pool.client.nthreads())
        with pytest.raises(BadInput, match="no workers left"):
            next(answers)


def test_a_stored_suite_needs_no_shared_disk(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    suite = suite_of(Path(), "good", "damaged")
    (suite / "damaged" / "in0.npy").write_bytes(b"")
    done = tosavec("run", suite, "--command", COPY, "--scheduler", cluster.scheduler_address)
    assert done.statuses == {"good": "pass", "damaged": "error"}
    assert done.tests["damaged"]["message"] == f"{suite / 'damaged/in0.npy'}: the file is empty"


def test_a_parcel_outlives_its_folder(tmp_path):
    suite = suite_of(tmp_path, "one")
    sent = pickle.dumps(portable([Stored(suite, "one")]))
    shutil.rmtree(suite)
    (parcel,) = pickle.loads(sent)
    assert parcel.load().inputs["in0"].tolist() == [1, 2, 3]


def test_a_backend_that_cannot_start_exits_2(cluster, tmp_path):
    flags = "--backend", "nonesuch", "--scheduler", cluster.scheduler_address
    done = tosavec("run", suite_of(tmp_path, "a"), *flags)
    assert done.code == 2
    assert "unknown backend 'nonesuch'" in done.output


def test_results_are_refused(cluster, tmp_path):
    flags = "--results", tmp_path / "kept", "--scheduler", cluster.scheduler_address
    done = tosavec("run", suite_of(tmp_path, "a"), *flags)
    assert (done.code, (tmp_path / "kept").exists()) == (2, False)
    assert "--results cannot go with --scheduler" in done.output


def test_an_unreachable_scheduler_exits_2(tmp_path, monkeypatch):
    monkeypatch.setattr("tosavec.runner.workers.dask.CONNECT", 0.2)
    with socket.socket() as ours:  # bound, so that nothing else can be listening there
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        done = tosavec("run", suite_of(tmp_path, "a"), "--scheduler", address)
    assert done.code == 2
    assert f"--scheduler {address}: no Dask scheduler answers" in done.output


def test_a_missing_extra_exits_2(cluster, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = tosavec("run", suite_of(tmp_path, "a"), "--scheduler", cluster.scheduler_address)
    assert done.code == 2
    assert "pip install 'tosavec[dask]'" in done.output
