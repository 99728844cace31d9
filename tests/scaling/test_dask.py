"""A real `dask scheduler` and `dask worker` processes, on loopback."""

import os
import socket
import subprocess
import time

import dask
import pytest

import varhone
from tests.scaling.rigs import Cluster, command, finished_parts


def test_killed_workers_end_a_run_with_137_or_cost_it_nothing(genome, expected, every_option, tmp_path):
    output = tmp_path / "calls.vcf"
    with Cluster(tmp_path) as cluster:
        call = command("call", genome, output, "--parts", 7, "--scheduler", cluster.address)
        run = cluster.launch(call, stderr=subprocess.PIPE, text=True)
        worker = cluster.add_worker(dies_at_task=3)
        while run.poll() is None:
            if worker.poll() is not None:
                worker = cluster.add_worker(dies_at_task=1)
            time.sleep(0.05)
        worker.kill()
        errors = run.communicate()[1]
        assert run.returncode == 137
        assert errors.splitlines()[-1].startswith("varhone: error: a worker was killed")
        assert "Traceback" not in errors

        run = cluster.launch(call)
        assert cluster.add_worker(dies_at_task=2).wait(300) == -9
        cluster.add_worker()
        assert (run.wait(300), output.read_text()) == (0, expected.read_text())

        files = [
            varhone.call_somatic(*genome, tmp_path / name, **every_option, **way).output.read_text()
            for name, way in (("a.vcf", {}), ("b.vcf", {"scheduler": cluster.address, "parts": 3}))
        ]
        assert files[0] == files[1]

        def kill_the_scheduler(done, total):
            if done:
                cluster.scheduler.kill()

        with (
            dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
            pytest.raises(ConnectionAbortedError),
        ):
            varhone.call_somatic(
                *genome, output, scheduler=cluster.address, parts=7, progress=kill_the_scheduler
            )
        assert finished_parts(output) > 0


def test_no_scheduler_is_one_line(pair, tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        ended = subprocess.run(
            command("call", pair.files, tmp_path / "calls.vcf", "--scheduler", address),
            capture_output=True, text=True,
            env={**os.environ, "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"},
        )  # fmt: skip
    [line] = ended.stderr.splitlines()
    assert (ended.returncode, line.split("; ")[0]) == (
        1,
        f"varhone: error: {address}: no Dask scheduler answers",
    )
    assert not list(tmp_path.iterdir())
