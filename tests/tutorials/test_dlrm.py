import re
import subprocess
import sys

import click_data
import dlrm
import numpy as np
import pyarrow.parquet
import pytest

import workspace
from tests.tutorials import TUTORIALS


def figures(report):
    return map(float, re.search(r"loss (\S+) \(the click rate alone gives (\S+)\), AUC (\S+)", report).groups())


def test_the_script_learns_generated_clicks_and_is_quiet_off_a_terminal(tmp_path):
    command = [sys.executable, TUTORIALS / "dlrm.py", "--examples", "20000", "--table-rows", "50"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loss, guessing, auc = figures(done.stdout)
    assert loss < 0.95 * guessing and auc > 0.7
    assert "batch" not in done.stderr


def test_it_learns_the_same_from_a_log_and_from_parquet(tmp_path, capsys):
    categories = np.random.default_rng(0).integers(4, size=2001)
    (log := tmp_path / "log").write_text("".join(f"{c % 2}{',3' * 13}{f',{c:08x}' * 26}\n" for c in categories))
    dlrm.main(["--data", str(log), "--batch-size", "32", "--table-rows", "10"])
    report = capsys.readouterr().out
    assert "Trained on 1,809 examples" in report and "Held out 192 examples" in report
    assert list(figures(report))[2] > 0.99

    values = [categories % 2, *[np.full(2001, 3)] * 13, *[[f"{c:08x}" for c in categories]] * 26]
    pyarrow.parquet.write_table(pyarrow.table(values, click_data.COLUMNS), log)
    workspace.ResetWorkspace()
    dlrm.main(["--data", str(log), "--batch-size", "32", "--table-rows", "10"])
    assert capsys.readouterr().out == report


@pytest.mark.parametrize(("content", "message"), [(None, "No such file"), ("1,2,3\n", "line 1: it has 3 fields")])
def test_a_bad_log_ends_with_one_line(tmp_path, content, message):
    if content:
        (tmp_path / "log").write_text(content)
    with pytest.raises(SystemExit, match=f"cannot read .*{message}"):
        dlrm.main(["--data", str(tmp_path / "log"), "--table-rows", "10"])
