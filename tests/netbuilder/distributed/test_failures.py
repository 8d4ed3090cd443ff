"""Each job must end by itself, long before the deadline unless the deadline is the point."""

import os
import re
import subprocess
import sys
from unittest import mock

import pytest

from netbuilder import distributed
from operators import NetError
from operators.mpi.launch import needs_mpi
from tests.netbuilder.distributed import dlrm
from tests.netbuilder.distributed.launching import launch
from tests.netbuilder.distributed.replicated import assert_equal_to, parallel_dlrm, train

NEVER = 1000  # seconds
KILLED = r"BAD TERMINATION.*\n.*\n.*EXIT CODE: 9"  # in the launcher's words


def assert_fails(message, where, failure, ranks=2, deadline=NEVER, at_start=NEVER, **options):
    arguments = "-m", "tests.netbuilder.distributed.failing", where, failure, deadline
    job = launch(ranks, *arguments, timeout=120, NETBUILDER_MPI_TIMEOUT=str(at_start), **options)
    assert job.returncode != 0 and re.search(message, job.stdout, re.DOTALL), job.stdout


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("raises", "ZeroDivisionError.*rank 1 of 2 has raised ZeroDivisionError"),
        ("exits", r"rank 1 exited early: rank 0 waits in Allreduce\(world, x\)"),
        ("is_killed", KILLED),
        ("has_another_shape", r"Rank 0: an allreduce of float32\[3\]; rank 1: an allreduce of float32\[4\]"),
    ],
)
def test_the_job_ends_at_once(failure, message):
    assert_fails(message, "in_a_collective", failure)


@pytest.mark.parametrize(("failure", "ranks"), [("stalls", 3), ("is_stopped", 2)])
def test_a_stalled_rank_is_named_at_the_deadline(failure, ranks):
    message = r"has waited 0.5 s in Allreduce\(world, x\).\s+No answer from rank 1: stalled"
    assert_fails(message, "in_a_collective", failure, ranks, deadline=0.5)


def test_a_rank_that_never_starts_mpi():
    assert_fails(r"Timeout \(0:00:01\).*_wait_for_every_rank_to_start_mpi", "before_mpi", "exits", at_start=1)


def test_a_trainer_that_exits_is_named_at_the_deadline():
    assert_fails(r"has waited 2 s in .*Rank 1 has exited", "with_a_server", "exits", ranks=3, deadline=2)


def test_a_trainer_that_finishes_before_the_others():
    assert_fails("rank 1 finished, but rank 0 took another step", "with_a_server", "finishes_early", ranks=3)


def test_a_kill_while_saving_leaves_the_last_checkpoint_whole(tmp_path):
    assert_fails(KILLED, "while_saving", "is_killed", cwd=tmp_path)
    model, folder = parallel_dlrm("adagrad"), tmp_path / "saved"
    assert len(os.listdir(folder)) > 3 and distributed.restore_checkpoint(model, folder) == {"step": 2}
    train(model, range(2, dlrm.STEPS))
    assert_equal_to(model, dlrm.trained_alone("adagrad"))
    distributed.save_checkpoint(model, folder)
    assert len(os.listdir(folder)) == 2  # what the killed job left has gone


@pytest.mark.parametrize(
    ("launcher", "expected"),
    [
        ({}, "0 of 1"),
        ({"PMI_RANK": "0", "PMI_SIZE": "1", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}, "0 of 1"),
        ({"PMI_RANK": "0", "PMI_SIZE": "2"}, "pip install mpi4py mpich"),
    ],
)
def test_without_mpi_installed(launcher, expected):
    script = """if 1:
        import sys
        sys.modules["mpi4py"] = None
        from netbuilder import distributed
        print(distributed.rank(), "of", distributed.size())
    """
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | launcher, capture_output=True, text=True, timeout=120
    )
    assert expected in done.stdout + done.stderr and bool(done.returncode) == (expected != "0 of 1")


@pytest.mark.parametrize(
    ("variables", "needed"),
    [
        ("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 SLURM_STEP_NUM_TASKS=4", False),
        ("PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0 SLURM_STEP_NUM_TASKS=1", False),
        ("PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0 SLURM_STEP_NUM_TASKS=2", True),
        ("PMIX_RANK=0 PMIX_NAMESPACE=prterun-node-1 SLURM_STEP_NUM_TASKS=1", True),
        ("PMI_RANK=0 PMI_SIZE=2 SLURM_STEP_NUM_TASKS=1", True),
        ("PMI_ID=0 SLURM_STEP_NUM_TASKS=1", True),
        ("PMIX_RANK=0", True),
    ],
)
def test_mpi_is_left_out_only_when_the_job_is_known_to_have_one_task(monkeypatch, variables, needed):
    monkeypatch.delitem(sys.modules, "mpi4py.MPI", raising=False)
    with mock.patch.dict(os.environ, [variable.split("=") for variable in variables.split()], clear=True):
        assert needs_mpi() == needed


def test_a_launcher_of_another_mpi():
    job = launch(1, "-c", "from netbuilder import distributed; distributed.size()", OMPI_COMM_WORLD_SIZE="4")
    assert job.returncode != 0 and "4 ranks were launched, but MPI sees only one" in job.stdout


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "soon"])
def test_a_bad_timeout(seconds):
    with pytest.raises(NetError, match="positive number of seconds"):
        distributed.set_timeout(seconds)
