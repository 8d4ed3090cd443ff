import sys

from tests.support import ROOT

TUTORIALS = ROOT / "tutorials"
sys.path.append(str(TUTORIALS))  # the scripts import each other as they do when run from there
