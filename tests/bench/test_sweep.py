import csv
import io
import multiprocessing
import threading
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import ckwork as ck
from ckwork.bench import measuring

STREAM = ck.Config.preset("stream_k", "gfx942")
SHAPES = [(4096, 2048, 512), (100, 4099, 512), (256, 256, 8192)]
CONFIGS = ["multiple_d", {"variant": "split_k", "k_batch": 4}, STREAM]
SMALL = [(64, 72, 128), (40, 64, 256)]


def modelled(**options):
    return ck.sweep(SHAPES, CONFIGS, arch="gfx942", measure=False, **options)


def test_without_a_gpu_each_config_and_shape_gets_a_modelled_row(no_gpu):
    table = ck.sweep(iter(np.array(SHAPES)), CONFIGS)
    labels = ["multiple_d", "split_k k_batch=4", "stream_k 128x128x32"]
    assert [(row["m"], row["config"]) for row in table] == [(m, label) for m, _, _ in SHAPES for label in labels]
    assert {(row["origin"], row["device"]) for row in table} == {("modelled", "MI300X")}
    assert repr(table) == "<Table: 9 rows, modelled for MI300X, 1 refused>"

    row = table.rows[1]
    assert (row["k_batch"], row["waves"]) == (4, 32 * 16 / 304)
    assert row["tflops"] * row["microseconds"] == pytest.approx(2 * 4096 * 2048 * 512 / 1e6)
    assert row["gb_per_second"] * row["microseconds"] == pytest.approx(2 * (6144 * 512 + 4096 * 2048) / 1e3)


def test_a_config_that_cannot_run_a_shape_gets_a_row_that_says_why():
    [row] = [row for row in modelled() if row["status"] != "ok"]
    assert (row["status"], row["n"], row["microseconds"]) == ("refused", 4099, None)
    assert "c_scalar_per_vector = 8" in row["reason"]


def test_configs_that_look_alike_keep_their_own_rows():
    table = ck.sweep((512, 512, 512), [STREAM, STREAM.replace(m01=2)], measure=False)
    assert [row["config"] for row in table] == ["stream_k 128x128x32", "stream_k 128x128x32 #2"]


def test_on_a_gpu_the_rows_are_measured_and_the_others_survive_a_fault(rig):
    def clock(label):
        if label == "split_k":
            raise RuntimeError("launch failure")
        return 4e-6

    rig.clock = clock
    table = ck.sweep(SMALL[0], ["multiple_d", "split_k", STREAM.replace(gemm_spec="Default")])
    assert [(row["origin"], row["status"]) for row in table] == [("measured", x) for x in ("ok", "failed", "refused")]
    assert (table.rows[0]["microseconds"], table.rows[0]["device"]) == (4, "Test card")
    assert 1e-4 < table.rows[0]["error"] < 3e-4, "which is what rounding to fp16 leaves"
    assert table.rows[1]["reason"] == "RuntimeError: launch failure"
    assert rig.compiled_on and threading.current_thread() not in rig.compiled_on


def test_the_model_stands_in_when_asked_or_for_another_gpu(rig, monkeypatch):
    assert ck.sweep(SMALL, measure=False).rows[0]["origin"] == "modelled"
    assert ck.sweep(SMALL, arch="sm_90").rows[0]["origin"] == "modelled"
    with pytest.raises(ck.Error, match="this machine's GPU is gfx942"):
        ck.sweep(SMALL, arch="sm_90", measure=True)
    monkeypatch.setenv("CKWORK_BACKEND", "cpu")
    assert ck.sweep(SMALL).rows[0]["origin"] == "modelled"
    assert rig.timed == []


@pytest.mark.parametrize("in_threads", [False, True])
def test_an_interruption_keeps_the_rows_so_far(rig, in_threads):
    def interrupt(arguments, _):
        if len(arguments["a"]) == 40:
            raise KeyboardInterrupt

    rig.spoil = interrupt
    with ThreadPoolExecutor(1) as threads, pytest.warns(RuntimeWarning, match="interrupted"):
        table = ck.sweep(SMALL, ["multiple_d"], executor=threads if in_threads else None)
    assert ([row["m"] for row in table], table.complete) == ([64], False)
    assert "INCOMPLETE" in repr(table)
    assert next(csv.DictReader(io.StringIO(table.to_csv())))["complete"] == "False"


def test_an_interruption_cancels_the_tasks_that_wait():
    class Interrupted(ThreadPoolExecutor):
        def submit(self, *_):
            if len(waiting) == 2:
                raise KeyboardInterrupt
            waiting.append(Future())
            return waiting[-1]

    waiting = []
    with pytest.warns(RuntimeWarning, match="interrupted"):
        assert not modelled(executor=Interrupted()).complete
    assert [future.cancelled() for future in waiting] == [True, True]


def test_threads_take_turns_at_one_gpu(rig):
    rig.clock = lambda _: 1e-6 if rig.turn.locked() else 0
    with ThreadPoolExecutor(2) as threads:
        assert [row["microseconds"] for row in ck.sweep(SMALL, [None], executor=threads)] == [1, 1]


def test_a_worker_that_fails_loses_only_its_own_shape(rig, monkeypatch):
    rigs = iter([rig])
    monkeypatch.setattr(measuring, "Rig", lambda gpu: next(rigs, None) or 1 / 0)
    with ThreadPoolExecutor(1) as threads:
        first, second = ck.sweep(SMALL, [None], executor=threads)
    assert (first["status"], second["status"], second["reason"]) == (
        "ok",
        "failed",
        "ZeroDivisionError: division by zero",
    )


def test_processes_give_the_same_table():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        assert modelled(executor=processes) == modelled()


def test_a_dask_cluster_gives_the_same_table(tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **local)
    with cluster, distributed.Client(cluster) as client:
        assert modelled(executor=client.get_executor()) == modelled()
        with pytest.raises(TypeError, match=r"client\.get_executor\(\)"):
            modelled(executor=client)


def test_csv_keeps_text_as_text_and_numbers_exact(tmp_path):
    formulas, plain = ["=1+1", "+x", "-x", "@SUM(A1)", " =x", "\tx"], ['a, "b"\nc', "007", "größe"]
    table = ck.sweep(SHAPES[:1], dict.fromkeys(formulas + plain, "multiple_d"), measure=False)
    table.to_csv(tmp_path / "table.csv")
    text = table.to_csv()
    assert (tmp_path / "table.csv").read_bytes() == text.encode()
    read = list(csv.DictReader(io.StringIO(text)))
    assert [row["config"] for row in read] == [f"'{label}" for label in formulas] + plain
    assert float(read[0]["microseconds"]) == table.rows[0]["microseconds"]
    assert (read[0]["origin"], read[0]["error"], read[0]["format_version"]) == ("modelled", "", "1")
    assert '"007"' in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shapes": []}, "shapes is empty"),
        ({"shapes": "4x4x4"}, "shapes must be a list"),
        ({"shapes": [(4, 4, 4), (4, 4)]}, r"shapes\[1\] must be \(M, N, K\)"),
        ({"shapes": [(4, 0, 4)]}, r"N of shapes\[0\] must be at least 1"),
        ({"shapes": [(4, 4, 4.5)]}, r"K of shapes\[0\] must be a whole number"),
        ({"configs": []}, "configs is empty"),
        ({"configs": 3}, "configs must be a list"),
        ({"configs": {1: "wmma"}}, "labels of configs must be strings"),
        ({"configs": ["wmma", "streamk"]}, r"configs\[1\].*Did you mean 'stream_k'"),
        ({"configs": [{"m_per_blok": 64}]}, "m_per_block"),
        ({"configs": [{"variant": "wmma", "k_batch": 2}]}, "k_batch is an argument of split_k"),
        ({"arch": "gfx9"}, "Unknown arch"),
        ({"measure": "yes"}, "measure must be"),
        ({"measure": True}, "needs a GPU"),
        ({"executor": 4}, "executor must be"),
    ],
)
def test_bad_arguments_are_named(no_gpu, arguments, message):
    with pytest.raises(ck.Error, match=message):
        ck.sweep(**{"shapes": SMALL} | arguments)
