"""What the check of a card reports when a part runs out of time."""

import time

from tests import check_gpu


def test_a_part_that_hangs_keeps_its_name_its_traceback_and_what_it_skipped():
    lines = "RUNNING quick", "SKIPPED test_nccl: no NCCL", "FAILED quick", "RUNNING slow"
    code = f"import time\nprint(*{lines}, sep='\\n')\ndef stuck(): time.sleep(600)\nstuck()"
    outcome = check_gpu.shortened(check_gpu.run("Part", ["-S", "-c", code], time.monotonic() + 2))
    text = check_gpu.report([outcome, check_gpu.run("Later", [], time.monotonic())])
    assert "RUNNING slow" in text and "RUNNING quick" not in text and "FAILED quick" in text
    assert "in stuck" in text and "- test_nccl: no NCCL" in text
    assert text.endswith("| Part | not finished |\n| Later | not started |\n")
