"""What came of it: overlap with evaluation sets, the removals, who lost them, and what was read."""

from itertools import takewhile
from pathlib import PurePath

import pandas as pd

from dedupe_core.lookup import look_up
from dedupe_core.record import CUTS, REMOVED
from dedupe_core.wording import counted
from dupelab import charts
from dupelab.diff import diff_texts
from dupelab.report.blocks import NOT_MEASURED, Block, Grid, Picture, Quotation, Section, share_of
from dupelab.report.evidence import Evidence
from labels import impact
from labels.audit import auditable, removal_places

EXAMPLES = 8
MOST_ROWS = 15
_QUOTE_BUDGET = 3000
_CHECKS = dict.fromkeys(["overlap", "substring", "minhash", "simhash", "containment"], "n-grams") | {
    "embedding": "embeddings"
}


def overlap_sentences(evidence: Evidence) -> list[str]:
    """One for each check that was made, and one for each kind that was not."""
    sentences, checked = [], set()
    ran = evidence.record.summary["stages"] if evidence.record else []
    for stage, counts in zip(evidence.config.stage, ran, strict=False):
        if (found := counts.get("overlap")) and "skipped" not in counts:
            checked.add(_CHECKS.get(stage.method))
            items, matched = found["items"], found["contaminated"]
            short = f" {found['too_short']:,} were too short to check." * bool(found["too_short"])
            sentences.append(
                f"{stage.describe()}: {matched:,} of {counted(items, 'reference item')} matched "
                f"({share_of(matched, items)}), in {counted(found['documents'], 'document')}.{short}"
            )
    if missing := [kind for kind in ("n-grams", "embeddings") if kind not in checked]:
        sentences.append(f"Overlap with evaluation sets was not checked by {' or by '.join(missing)}.")
    return sentences


def overlap(evidence: Evidence) -> Section:
    checked = evidence.record and any("overlap" in counts for counts in evidence.record.summary["stages"])
    blocks: list[Block] = [*overlap_sentences(evidence)]
    if evidence.record and checked:
        names = [entry["name"] for entry in evidence.record.summary["references"]]
        blocks.append(f"The reference corpus: {some_of(names)}.")
    return Section("Overlap with evaluation sets", blocks, "" if checked else "not checked")


def removals(evidence: Evidence, texts: bool) -> Section:
    title, record = "Removal record", evidence.record
    if not record:
        blocks: list[Block] = ["This report covers no run, so there is no record of removals."]
        if texts and (quotations := _predicted_quotations(evidence)):
            blocks += ["A random sample of what the setting would remove:", *quotations]
        return Section(title, blocks, "no run")
    blocks = [
        f"Finding is a step apart from removing. {REMOVED} has a row for each of the "
        f"{counted(record.counts['removed'], 'removal')}, with its cluster, the copy kept, the stage, the "
        "score and the threshold. The kept files are written from that record, and the input is not changed."
    ]
    if cuts := record.counts.get("cuts"):
        blocks.append(f"{CUTS} lists the {counted(cuts, 'cut')}.")
    if not (riskiest := auditable(record).head(EXAMPLES)).empty:
        ids_are_texts = record.config.input.id in record.config.input.text_fields
        listing = _listing(riskiest, by_place=ids_are_texts and not texts)
        blocks += ["The removals with the weakest scores:", listing]
        blocks += _paired(look_up(record, removal_places(riskiest)).to_pylist()) if texts else []
    return Section(title, blocks)


def training(evidence: Evidence) -> Section:
    sentence = "The effect of this deduplication on a model trained with the data was not measured."
    return Section("Effect on training", [sentence], NOT_MEASURED)


def source_rates(evidence: Evidence) -> tuple[pd.DataFrame, str] | None:
    """Each source's `documents`, `removed` and `rate`, the hardest hit first; and what they count."""
    if record := evidence.record:
        rates = pd.DataFrame(record.summary["sources"], columns=["source", "input", "removed"])
        rates = rates.set_index("source").rename(columns={"input": "documents"})
        rates = rates.assign(rate=rates["removed"] / rates["documents"])
        rates = rates.sort_values(["rate", "removed"], ascending=False, kind="stable")
        basis = "counted in the run, identical copies included"
        if rates["documents"].sum() < record.counts["input"]:
            basis += f", among the {len(rates):,} largest sources"
    elif evidence.pool and evidence.whole:
        rates = impact.by_source(evidence.pool, evidence.pool.judged[evidence.whole.setting.name])
        basis = f"{'projected' if evidence.pool.facts.projected else 'predicted'}, among distinct texts"
    else:
        return None
    return (rates, basis) if any(rates.index) else None


def by_source(evidence: Evidence) -> Section:
    title = "Removal by source"
    if not (found := source_rates(evidence)):
        known = evidence.record or evidence.whole
        why = "No source is named for the documents." if known else "It needs a run, or a judged setting."
        return Section(title, [why], NOT_MEASURED)
    rates, basis = found
    shown = (
        f"The {MOST_ROWS} of {len(rates):,} sources that lose most"
        if len(rates) > MOST_ROWS
        else "Each source"
    )
    method = (evidence.inexact_stages or evidence.config.stage)[-1].method
    chart = charts.removal_rates(rates, method, most=MOST_ROWS)
    return Section(title, [Picture(chart, f"{shown}, with the share of documents removed: {basis}.")])


def corpus_files(evidence: Evidence) -> dict[str, str]:
    """Each file's fingerprint by its name. Folders are left out, since a report is passed on."""
    if evidence.record:
        return {entry["name"]: entry["fingerprint"] for entry in evidence.record.summary["inputs"]}
    assert evidence.pool
    files = evidence.pool.facts.files
    folders = zip(*(PurePath(path).parent.parts for path in files), strict=False)
    base = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, folders))
    return {"/".join(PurePath(path).parts[base:]): fingerprint for path, fingerprint in files.items()}


def provenance(evidence: Evidence) -> Section:
    files = list(corpus_files(evidence).items())
    blocks: list[Block] = [Grid(["File", "Fingerprint"], files[:MOST_ROWS], words=2)]
    if len(files) > MOST_ROWS:
        blocks.append(f"These are the first {MOST_ROWS} of {len(files):,} files.")
    if evidence.pool:
        blocks.append(f"The study's scan is of {evidence.pool.facts.scanned[:10]}.")
    if evidence.record:
        summary = evidence.record.summary
        versions = ", ".join(f"{name} {number}" for name, number in summary["versions"].items())
        blocks.append(f"The run is of {summary['created'][:10]}, with {versions}.")
    return Section("What was read", blocks)


def _listing(removals: pd.DataFrame, by_place: bool) -> Grid:
    """`by_place` names documents by file and row, where their ids would quote them."""
    rows = []
    for each in removals.itertuples():
        places = [f"{each.file}, row {each.row}", f"{each.kept_file}, row {each.kept_row}"]
        threshold = "none" if pd.isna(each.threshold) else f"{each.threshold:g}"
        names = places if by_place else [each.id, each.kept_id]
        rows.append([*names, f"{each.cluster}", f"{each.stage}", f"{each.score:.4g}", threshold])
    return Grid(["Removed", "Kept", "Cluster", "Stage", "Score", "Threshold"], rows, words=2)


def _predicted_quotations(evidence: Evidence) -> list[Block]:
    if not (evidence.pool and evidence.whole):
        return []
    judged, known = evidence.pool.judged[evidence.whole.setting.name], evidence.pool.documents["digest"]
    digests = known.iloc[[*judged.removed[:EXAMPLES], *judged.matched[:EXAMPLES]]].tolist()
    texts = evidence.study.texts(digests)
    return _paired([vars(texts[digest]) for digest in digests])


def _paired(documents: list[dict[str, str]]) -> list[Block]:
    """From the removed documents followed by their kept copies."""
    half = len(documents) // 2
    return [
        Quotation(removed["id"], kept["id"], diff_texts(removed["text"], kept["text"], _QUOTE_BUDGET))
        for removed, kept in zip(documents[:half], documents[half:], strict=True)
    ]


def some_of(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {counted(len(names) - 3, 'more file')}" if len(names) > 3 else "")
