from tests.workspace.devices.conftest import cupy, either_order  # noqa: F401
