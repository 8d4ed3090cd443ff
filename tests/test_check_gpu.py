"""The report of a card's check."""

import time

from tests import check_gpu


def test_a_part_that_runs_out_of_time_keeps_its_failures_and_names_the_test_that_hangs(tmp_path):
    (tmp_path / "test_it.py").write_text("import time\ndef test_a(): 1 / 0\ndef test_b(): time.sleep(600)\n")
    (part,) = check_gpu.run_tests("Slow", [str(tmp_path)], time.monotonic() + 10, stand_in=True, most_shards=1)
    report = check_gpu.report([part])
    assert "test_a" in report and "ZeroDivisionError" in report and "test_b" in report
    assert report.endswith("| Slow | not finished |\n")
