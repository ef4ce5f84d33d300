"""Krippendorff's alpha against its published example and its definition, and what counts as a conflict."""

from itertools import permutations

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labels.review.agreement import agreement, by_reviewer, conflicts, krippendorff_alpha
from labels.study import Study
from labels.verdicts import SETTLED, Label, Policy


def alpha_of(units):
    rows = pd.DataFrame([(n, v) for n, unit in enumerate(units) for v in unit], columns=["unit", "value"])
    return krippendorff_alpha(rows["unit"], rows["value"])


def test_alpha_of_the_published_example():
    """Four observers, twelve units and missing values (Krippendorff 2011, example C)."""
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert alpha_of(units) == pytest.approx(0.743, abs=5e-4)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.integers(0, 2), max_size=4), max_size=8))
def test_alpha_is_one_less_observed_over_expected_disagreement(units):
    shared = [unit for unit in units if len(unit) > 1]
    values = [value for unit in shared for value in unit]
    if len(set(values)) < 2:
        assert alpha_of(units) is None
        return
    observed = sum(sum(a != b for a, b in permutations(unit, 2)) / (len(unit) - 1) for unit in shared)
    expected = sum(a != b for a, b in permutations(values, 2)) / (len(values) - 1)
    assert alpha_of(units) == pytest.approx(1 - observed / expected)


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path / "study.duckdb")
    study.store.create()
    return study


def give(study, reviewer, *verdicts, model=False):
    study.add_labels([Label(f"0{n}-ff", verdict) for n, verdict in enumerate(verdicts)], reviewer, model)


def test_no_labels(study):
    found = agreement(study.log(), Policy())
    assert (found.alpha, found.shared_pairs, found.conflicts) == (None, 0, 0)
    assert by_reviewer(study.log(), Policy()).empty
    assert conflicts(study.log(), Policy()) == {}


def test_the_policy_decides_what_is_a_conflict_and_unsure_abstains(study):
    give(study, "one", "duplicate", "template", "distinct", "unsure")
    give(study, "two", "version", "distinct", "distinct", "duplicate")
    found = agreement(study.log(), Policy())
    assert (found.alpha, found.shared_pairs, found.conflicts) == (1, 3, 0)
    assert found.verdict_alpha < 1
    assert conflicts(study.log(), Policy(template=True)) == {"01-ff": "one: template · two: distinct"}


def test_settling_ends_the_conflict_but_does_not_improve_agreement(study):
    give(study, "one", "duplicate", "distinct", "duplicate")
    give(study, "two", "duplicate", "distinct", "distinct")
    before = agreement(study.log(), Policy())
    study.add_labels([Label("02-ff", "distinct", SETTLED)], "one")
    after = agreement(study.log(), Policy())
    assert (before.conflicts, after.conflicts, after.alpha) == (1, 0, before.alpha)


def test_a_model_is_marked_and_can_be_left_out(study):
    give(study, "one", "duplicate", "distinct")
    give(study, "judge", "distinct", "distinct", model=True)
    table = by_reviewer(study.log(), Policy()).set_index("reviewer")
    assert (table.loc["judge", "model"], table.loc["one", "agree"]) == (True, 0.5)
    assert conflicts(study.log(), Policy()) == {}
    assert agreement(study.log(), Policy(model_labels=False)).shared_pairs == 0


def test_models_conflict_until_a_person_labels_the_pair(study):
    give(study, "one", "duplicate", model=True)
    give(study, "two", "distinct", model=True)
    assert conflicts(study.log(), Policy()) == {"00-ff": "one (model): duplicate · two (model): distinct"}
    give(study, "One", "template")
    assert conflicts(study.log(), Policy()) == {}
    assert agreement(study.log(), Policy()).reviewers == len(by_reviewer(study.log(), Policy())) == 3
