"""The label log against a plain model of its rules, over random sequences of everything that writes to it."""

import csv
import io
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb
import pyarrow as pa
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from dedupe_core.kernels.hashing import digest_of
from labels.files import file_content
from labels.pool.pool import pair_key
from labels.store import database
from labels.store.texts import add_texts
from labels.study import Study
from labels.verdicts import LEARN, SETTLED, Label

TEXTS = {pair_key(digest_of(a), digest_of(b)): (a, b) for a, b in [("one", "two"), ("one", "three")]}
COUNTS = {"duplicate": True, "version": True, "distinct": False, "unsure": None}

pairs, verdicts = st.sampled_from(list(TEXTS)), st.sampled_from(list(COUNTS))
names = st.sampled_from(["Strauß", " STRAUSS", "bo", "Bo"])


def person(name):
    return {"Strauß": "s", "STRAUSS": "s", "bo": "b", "Bo": "b"}[name.strip()]


@dataclass(eq=False)
class Act:
    who: tuple
    """The person, whether they are a model, and the pair."""
    verdict: str
    settles: bool = False
    event: str = ""


@dataclass
class Expected:
    """What should hold. An undo simply deletes its act."""

    acts: list = field(default_factory=list)
    touches: dict = field(default_factory=dict)
    """For each `who`, the origin ("app", "pairs" or an exported row) and verdict of every change."""
    order: list = field(default_factory=list)
    """The `who` of every change, the oldest first."""

    def touch(self, who, origin, verdict):
        self.touches.setdefault(who, []).append((origin, verdict))
        self.order.append(who)

    def current(self):
        latest = {}
        for act in self.acts:
            latest.pop(act.who, None)
            latest[act.who] = act
        return {who: act for who, act in latest.items() if act.verdict}

    def verdict_of(self, who):
        return act.verdict if (act := self.current().get(who)) else None

    def settlement(self, pair):
        found = [act for act in self.current().values() if act.who[2] == pair and act.settles]
        return found[-1] if found else None

    def give(self, who, verdict, origin, settles=False, event=""):
        last_word = self.settlement(who[2])
        self.acts.append(Act(who, verdict, settles or bool(last_word and last_word.who == who), event))
        self.touch(who, origin, verdict)

    def outcome(self, pair):
        """Whether the pair is a duplicate, in conflict, and labelled by models alone."""
        acts = [act for act in self.current().values() if act.who[2] == pair]
        if not acts:
            return None
        people = [act for act in acts if not act.who[1]]
        counted = [self.settlement(pair)] if self.settlement(pair) else people or acts
        opinions = {COUNTS[act.verdict] for act in counted} - {None}
        return (next(iter(opinions)) if len(opinions) == 1 else None, len(opinions) > 1, not people)


class InMemory(database.Store):
    """Opening a file for each step would take most of the test's time."""

    def __init__(self):
        super().__init__("nowhere.duckdb")
        self.connection = duckdb.connect(config={"threads": 1})
        self.connection.execute(database._SCHEMA)
        database.put(self.connection, "format_version", database.FORMAT_VERSION)

    @contextmanager
    def _open(self, read_only):
        with self.connection.cursor() as cursor:
            yield cursor


def new_study():
    study = Study()
    study.store = InMemory()
    texts = ["one", "two", "three"]
    digests = pa.array(map(digest_of, texts), pa.uint64())
    add_texts(
        study.store.connection, pa.table({"digest": digests, "id": texts, "source": texts, "text": texts})
    )
    return study


def labels_in(study):
    labels = study.snapshot().standing
    return {(person(e.reviewer), e.model, e.pair): e.verdict for e in labels.itertuples()}


def outcomes_in(study):
    labels = study.snapshot().labels
    return {e.Index: ({1: True, 0: False}.get(e.duplicate), e.conflict, e.model) for e in labels.itertuples()}


class LabelLog(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.study, self.expected = new_study(), Expected()
        self.exports, self.sent, self.events = [], [], []

    def send(self, label, name):
        self.study.labelling.save([label], name, self.study.snapshot())
        self.sent.append((label, name))

    @rule(name=names, pair=pairs, verdict=verdicts | st.none(), drawn=st.sampled_from([LEARN, "", SETTLED]))
    def label_change_withdraw_or_settle(self, name, pair, verdict, drawn):
        self.send(label := Label(pair, verdict, drawn), name)
        self.expected.give((person(name), False, pair), verdict, "app", drawn == SETTLED, label.event)

    @precondition(lambda self: any(act.event for act in self.expected.acts))
    @rule(back=st.integers(1, 2))
    def undo(self, back):
        act = [act for act in self.expected.acts if act.event][-back:][0]
        self.send(Label(act.who[2], None, "", undoes=act.event), {"s": "strauss", "b": "BO"}[act.who[0]])
        self.expected.acts.remove(act)
        self.expected.touch(act.who, "app", None)

    @precondition(lambda self: self.sent)
    @rule(data=st.data())
    def send_again(self, data):
        self.send(*self.sent[data.draw(st.integers(0, len(self.sent) - 1))])

    @rule(name=names, model=st.booleans(), given=st.dictionaries(pairs, verdicts, min_size=1))
    def import_pairs(self, name, model, given):
        replaced = []
        for pair, verdict in given.items():
            who = (person(name), model, pair)
            before, touches = self.expected.verdict_of(who), self.expected.touches.get(who, [])
            taken_back = touches and touches[-1][0] == "app" and verdict in [said for _, said in touches]
            if verdict != before and not taken_back:
                self.expected.give(who, verdict, "pairs")
                replaced += [(before, verdict)] * bool(before)
        rows = [{"pair": pair, "label": verdict} for pair, verdict in given.items()]
        result = self.study.files.import_labels(rows, name, model)
        assert [(each.before, each.after) for each in result.replaced] == replaced

    @precondition(lambda self: self.expected.current())
    @rule()
    def export(self):
        rows = list(
            csv.DictReader(io.StringIO(file_content(self.study.files.label_rows()).decode("utf-8-sig")))
        )
        self.exports.append((rows, {who: moment for moment, who in enumerate(self.expected.order, 1)}))
        copy = new_study()
        copy.files.import_labels(rows)
        assert (labels_in(copy), outcomes_in(copy)) == (labels_in(self.study), outcomes_in(self.study))
        copy.files.import_labels(self.exports[0][0])
        assert labels_in(copy).items() >= labels_in(self.study).items()

    @precondition(lambda self: self.exports)
    @rule(data=st.data())
    def import_an_export_unchanged(self, data):
        rows, _ = self.exports[data.draw(st.integers(0, len(self.exports) - 1))]
        assert self.study.files.import_labels(rows).added == 0

    @precondition(lambda self: self.exports)
    @rule(data=st.data(), name=names, verdict=verdicts)
    def import_an_edited_row(self, data, name, verdict):
        rows, seen = self.exports[data.draw(st.integers(0, len(self.exports) - 1))]
        row = rows[data.draw(st.integers(0, len(rows) - 1))]
        if verdict == row["label"]:
            return
        author = (person(row["reviewer"]), row["model"] == "yes", row["pair"])
        who = (person(name), False, row["pair"]) if author[1] else author
        origin = (author, seen[author])
        since = self.expected.touches.get(who, [])[self.expected.order[: seen[author]].count(who) :]
        self.study.files.import_labels([row | {"label": verdict}], name)
        before = self.expected.verdict_of(who)
        outdated = (origin, verdict) in since or (before and any(other != origin for other, _ in since))
        if verdict != before and not outdated:
            settles = row["settles"] == "yes" and not self.expected.settlement(row["pair"])
            self.expected.give(who, verdict, origin, settles)

    @invariant()
    def the_study_agrees_with_the_model(self):
        assert labels_in(self.study) == {who: act.verdict for who, act in self.expected.current().items()}
        expected = {pair: self.expected.outcome(pair) for pair in TEXTS}
        assert outcomes_in(self.study) == {pair: outcome for pair, outcome in expected.items() if outcome}

    @invariant()
    def the_log_only_grows_and_spells_each_name_one_way(self):
        log = self.study.snapshot().log
        assert list(log["event"])[: len(self.events)] == self.events
        self.events = list(log["event"])
        assert log["reviewer"].nunique() == len({who[0] for who in self.expected.touches})


TestLabelLog = LabelLog.TestCase
TestLabelLog.settings = settings(
    derandomize=True,
    deadline=None,
    max_examples=12,
    stateful_step_count=30,
    suppress_health_check=list(HealthCheck),
)
