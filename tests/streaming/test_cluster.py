"""Fits on a real Dask cluster, with worker processes on the loopback interface."""

import json
import os
import signal
import sys
import warnings

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl
import pytest
from builders import close, regression, same_fit
from parts import agree, assert_same_model, cut, spec_for, write_parts

import pensolve
from pensolve.command import main

LASSO = spec_for("amount", "penalty: lasso(λ)")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0, "silence_logs": 50}
    scheduler = {"dashboard_address": "127.0.0.1:0"}  # even without a dashboard, it serves its health over HTTP
    with (
        distributed.LocalCluster(
            processes=True, dashboard_address=None, scheduler_kwargs=scheduler, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def as_dask(table):
    parts = [part.to_pandas() for part in cut(table)]
    return dd.from_map(lambda number: parts[number], range(len(parts)), meta=parts[0][:0])


def test_clustered_streamed_and_loaded_fits_agree(client, table, folder):
    streamed, loaded = agree(LASSO, folder, table)
    with distributed.get_task_stream(client) as tasks:
        assert_same_model(pensolve.fit(LASSO, as_dask(table)), loaded)
        assert_same_model(pensolve.fit(LASSO, pensolve.scan(folder, client)), streamed, 1e-10)
    assert len({task["worker"] for task in tasks.data}) == 2


def test_a_likelihood_with_stratified_folds(client, table):
    spec = spec_for("lapsed", "loss: logistic; penalty: ridge(λ); λ = [0.1, 0.05]; tune: cv(3)")
    assert_same_model(pensolve.fit(spec, as_dask(table).persist()), pensolve.fit(spec, table))


def test_arrays_with_their_own_chunks(client):
    X, y = regression(300)
    weights, blocks = np.linspace(0, 2, 300), da.from_array(X, chunks=((100, 0, 50, 150), 4))
    model = pensolve.fit("penalty: lasso(λ)", blocks, da.from_array(y, chunks=77), weights=weights)
    assert_same_model(model, pensolve.fit("penalty: lasso(λ)", X, y, weights=weights))
    close(model.predict(blocks), model.predict(X))


def test_a_series_beside_a_frame_that_is_read_from_files(client, table, tmp_path):
    frame = dd.read_parquet(write_parts(table, tmp_path))
    model = pensolve.fit("penalty: ridge(0.1)", frame[["a", "region", "amount"]], frame["amount"])
    same_fit(model, pensolve.fit("penalty: ridge(0.1)", table["a", "region"], table["amount"]))
    with pytest.raises(pensolve.DataError, match="6 partitions, but y has 2"):
        pensolve.fit("", frame[["a"]], frame["amount"].repartition(npartitions=2))


def test_what_cannot_stream_is_fetched(client, table):
    spec = spec_for("amount", "loss: huber(1)")
    same_fit(pensolve.fit(spec, as_dask(table)), pensolve.fit(spec, table))


def test_only_sums_travel(client, tmp_path):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(400_000, 6)), schema=list("abcdey"))
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    pensolve.fit(
        "penalty: lasso(λ)", pensolve.scan(write_parts(rows, tmp_path, cuts=range(0, 400_001, 50_000)), client)
    )
    logs = client.run(lambda dask_worker: [entry["total"] for entry in dask_worker.transfer_incoming_log])
    assert 0 < sum(map(sum, logs.values())) < rows.estimated_size() / 50


def test_a_bad_cell_is_reported_with_its_file_and_row(client, table, tmp_path):
    broken = table.with_columns(pl.when(pl.int_range(pl.len()) != 400).then("b"))
    folder = write_parts(broken, tmp_path, "csv")
    for data, place in (pensolve.scan(folder, client), str(folder / "part.10.csv")), (as_dask(broken), "partition 2"):
        with pytest.raises(pensolve.DataError, match="the value is missing") as caught:
            pensolve.fit(LASSO, data)
        assert (caught.value.file, caught.value.row, caught.value.column) == (place, 271, "b")


def test_the_command_runs_files_on_the_cluster(client, table, folder, tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pensolve", *map(str, arguments), "--scheduler", client.scheduler.address])
        with distributed.get_task_stream(client) as tasks, warnings.catch_warnings(), pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code and tasks.data
        return capsys.readouterr().out

    loaded, saved, output = pensolve.fit(LASSO, table), tmp_path / "model.json", tmp_path / "out.parquet"
    close(list(json.loads(run("fit", LASSO, folder, "-o", saved, "--json"))["coef"].values()), loaded.coef, 1e-7)
    run("predict", saved, folder, "-o", output)
    close(pl.read_parquet(output)["prediction"], loaded.predict(table), 1e-6)


def test_a_worker_killed_in_mid_fit_changes_nothing(client, table, tmp_path):
    parts, record = [part.to_pandas() for part in cut(table)], tmp_path / "reads"

    def read(number):
        """The last partition is read for the plan, for the census and for the sums, when its worker is killed."""
        if number == len(parts) - 1:
            with record.open("a") as file:
                print(os.getpid(), file=file)
            if len(record.read_text().split()) == 3:
                os.kill(os.getpid(), signal.SIGKILL)
        return parts[number]

    frame = dd.from_map(read, range(len(parts)), meta=parts[0][:0])
    disturbed = pensolve.fit(LASSO, frame)
    *_, killed, successor = record.read_text().split()
    assert len(record.read_text().split()) == 4 and killed != successor
    calm = pensolve.fit(LASSO, frame)
    assert np.array_equal(disturbed.path.coef, calm.path.coef)
    assert np.array_equal(disturbed.cv.scores, calm.cv.scores)
