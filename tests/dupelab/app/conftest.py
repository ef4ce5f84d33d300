import shutil

import pytest

from labels.study import Study
from tests.support.app_driver import label_truly, scan


@pytest.fixture(scope="session")
def labelled_file(tmp_path_factory):
    study = scan(tmp_path_factory.mktemp("labelled"), show=["item"])
    label_truly(study, 150)
    return study.path


@pytest.fixture
def study(labelled_file, tmp_path):
    """A copy of a study of the sample corpus with 150 true labels."""
    return Study(shutil.copy(labelled_file, tmp_path))
