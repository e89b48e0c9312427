import os
import sys
from pathlib import Path

import pytest
from samples import write_molecules

import graphgpt

sys.modules["outdated"] = None  # else importing ogb looks for a newer version over the network
if worker := os.getenv("PYTEST_XDIST_WORKER"):  # Numba's cache is not safe for two writers of one kernel
    os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent / "__pycache__" / worker)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHGPT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def public_data():
    """Public datasets that the repository does not hold."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public datasets are not here")
    return folder


@pytest.fixture(scope="session")
def molecules_csv(tmp_path_factory):
    return write_molecules(tmp_path_factory.mktemp("molecules") / "molecules.csv")


@pytest.fixture(scope="session")
def trained(molecules_csv, tmp_path_factory):
    """A run that predicts a quantity, a binary and a multi-class target."""
    run = tmp_path_factory.mktemp("trained") / "run"
    graphgpt.finetune(molecules_csv, run, target=["atoms", "has_nitrogen", "rings"], size="tiny", steps=120)
    return run
