"""Checks that every rank of a job runs. `launching.assert_passes` starts them."""
