import runpy

from operators import catalogue
from tests.support import ROOT

SCRIPT = ROOT / "scripts" / "write_operators_page.py"


def test_the_page_is_current():
    script = runpy.run_path(str(SCRIPT))
    is_current = script["PAGE"].read_text(encoding="utf-8") == script["page"]()
    assert is_current, "run `python scripts/write_operators_page.py`"


def test_every_operator_says_what_it_does():
    ours = [operator for operator in catalogue().values() if operator.is_built_in]
    assert [operator.name for operator in ours if not operator.kernel.__doc__] == []
