from tests.operators.sparse.conftest import run

__all__ = ["run"]
