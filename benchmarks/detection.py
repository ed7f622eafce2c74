"""How well the default settings detect, and how quiet they are, on the shared labelled data. It takes minutes.

Prints tables for docs/results.md. `tools/grade` in the shared folder does the grading.
"""

import functools
import runpy
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl
import variations
from common import SHARED, print_table

import netsentinel
from netsentinel.inputs import Inputs
from netsentinel.rules.loader import load_rules
from netsentinel.scoring.grading import TAIL_LIMITS
from netsentinel.scoring.scorer import Scorer
from netsentinel.settings.model import Settings
from netsentinel.store import Store

CAMPUS = SHARED / "labelled/campus"
GRADE = runpy.run_path(str(SHARED / "tools/grade"))
FIGURES = ("alerted", "alerted_or_lead", "true_alerts", "false_alerts", "false_leads", "auc", "recall")
HEADINGS = ["Alerted, of 10", "Or a lead", "True alerts", "False alerts", "False leads", "AUC", "Recall"]


class Trial:
    """An analysis of some flows, each with its episode."""

    def __init__(self, folder, *parts, **options):
        self.out = Path(tempfile.mkdtemp(dir=folder))
        log = variations.write_log(self.out.with_suffix(".log"), *parts)
        self.result = netsentinel.analyze(log, self.out, scores=True, **options)
        log.unlink()
        key = pl.concat(part.select("uid", "episode", start="ts") for part in parts if isinstance(part, pl.DataFrame))
        scores = pl.scan_parquet(self.out / "scores.parquet").select("uid", "score", "incident", r"^detector\..*$")
        self.flows = scores.join(key.lazy(), "uid", "left").with_columns(pl.col("episode").fill_null("")).collect()

    def grade(self, rows=True):
        return GRADE["grade"](self.flows.filter(rows).to_pandas(), GRADE["alerted_incidents"](self.out))

    def figures(self):
        summary = self.grade()[1]
        return [summary[name] for name in FIGURES]

    def error(self, rows):
        return 1 - GRADE["ranking"](self.flows.filter(rows).to_pandas(), "score").auc.mean()

    def false_incidents(self, rows):
        about = GRADE["verdicts"](self.flows.filter(rows).to_pandas(), [])
        return set(about.index[about == ""]) & {incident.id for incident in self.result.incidents}


def part_scores(behaviours, day):
    """Each flow's score by the consensus, by a majority of each panel's votes, and by the learned detectors' ranks."""
    scorer, parts = Scorer(behaviours, Settings()), []
    with Inputs(CAMPUS / "conn.log.gz") as source:
        for scored in map(scorer.judge, filter(None, (scorer.observe(each.events, each.names) for each in source))):
            majority = scored.scores() * 0
            for jury in (jury for jury in scorer.juries if jury.name in scored.verdicts):
                verdict, votes = (
                    scored.verdicts[jury.name],
                    jury.rule_votes + len(TAIL_LIMITS) * len(jury.panel.learned),
                )
                majority[verdict.rows] = majority[verdict.rows].clip(verdict.levels.clip(0).sum(axis=0) / votes)
            ranks = pl.DataFrame(scored.tails or {"none": majority * 0}, nan_to_null=True).mean_horizontal()
            uids = scored.flows.events["uid"].astype(str)
            parts.append(pl.DataFrame({"uid": uids, "score": scored.scores(), "vote": majority, "ranks": 1 - ranks}))
    return pl.concat(parts).group_by("uid").max().join(day.select("uid", "episode"), on="uid").to_pandas()


def without_learned(behaviour):
    panels = {name: panel.model_copy(update={"learned": ()}) for name, panel in behaviour.panels.items() if panel.rules}
    return behaviour.model_copy(update={"panels": panels})


def parts_alone(day, graded):
    whole, rules = part_scores(load_rules(), day), part_scores([*map(without_learned, load_rules())], day)
    best = graded.grade()[1]["best_learned"]
    for title, flows, column in (
        ("Everything", whole, "score"),
        ("A majority vote on each panel", whole, "vote"),
        ("Rules alone", rules, "score"),
        ("Learned detectors alone, by mean rank", whole, "ranks"),
        (f"The best single learned detector, {best.removeprefix('detector.')}", graded.flows.to_pandas(), best),
    ):
        table = GRADE["ranking"](flows, column)
        yield title, f"{table.auc.mean():.4f}", f"{table.recall.mean():.3f}"


def cut_by_labels(trial, day, seeds):
    """The share of the afternoon's ranking error that twenty labels from the morning take away."""
    plain, afternoon, cuts = trial(day), pl.col("start") >= day["ts"].min() + variations.DAY / 2, []
    morning = plain.flows.filter(~afternoon).sort("uid")
    benign = morning.filter(pl.col("episode") == "").top_k(10, by="score").select("uid", label=pl.lit("benign"))
    for seed in range(seeds):
        attacks = morning.filter(pl.col("episode") != "").sample(10, seed=seed)
        pl.concat([benign, attacks.select("uid", label=pl.lit("malicious"))]).write_csv(plain.out / "labels.csv")
        cuts.append(1 - trial(day, labels=plain.out / "labels.csv").error(afternoon) / plain.error(afternoon))
    return statistics.median(cuts)


def second_day(trial, day):
    """The first day's false incidents; those of them that come back once labelled; and the second day's figures."""
    first, repeat = trial(day), variations.next_day(day)
    false = first.false_incidents(True)
    with Store(first.out / "state") as store:
        for incident in false:
            store.labels.give(incident, malicious=False)
    second = trial(repeat, state=first.out / "state")
    labelled = first.flows.filter(pl.col("incident").is_in(false))["uid"] + "n"
    again = second.flows.filter(pl.col("uid").is_in(labelled.implode()))["incident"]
    return len(false), len(second.false_incidents(True) & set(again)), second.figures()


def counts(incidents):
    return ", ".join(f"{count} {name}" for name, count in Counter(each.behaviour for each in incidents).items()) or "0"


def quiet(folder, day):
    for title, parts in (
        ("The benign hosts", variations.benign(day)),
        ("With all replies removed", variations.without_replies(variations.benign(day))),
        ("Copied to 2,000 hosts", variations.copies(day, 2000)),
        ("Copied, with all replies removed", map(variations.without_replies, variations.copies(day, 2000))),
    ):
        yield title, netsentinel.analyze(variations.write_log(folder / "quiet.log", parts))
    for path in sorted((SHARED / "labelled/zeek").iterdir()) + sorted((SHARED / "labelled/captures").glob("*.gz")):
        yield f"`{path.name.partition('.pcap')[0]}`", netsentinel.analyze(path)


def main(folder):
    day, trial = variations.read_day(CAMPUS), functools.partial(Trial, folder)
    others = [variations.reshuffled(day, seed) for seed in range(1, 6)]
    graded = trial(day)
    rows = [["The campus day", *graded.figures()]]
    rows += [[f"Reshuffled, seed {seed}", *trial(other).figures()] for seed, other in enumerate(others, 1)]
    rows.append(["Among 2,000 copied hosts", *trial(day, variations.copies(day, 2000)).figures()])
    false, back, figures = second_day(trial, day)
    rows.append([f"The next day, with {false} false incidents labelled; {back} came back", *figures])
    print_table(["Day", *HEADINGS], rows)
    print_table(["Part", "AUC", "Recall"], list(parts_alone(day, graded)))
    cuts = [f"{cut_by_labels(trial, each, seeds):.0%}" for each, seeds in ((day, 9), *((each, 3) for each in others))]
    print_table(["Campus", *(f"Seed {seed}" for seed in range(1, 6))], [cuts])
    rows = [
        [title, f"{result.intake.flows:,}", counts(result.alerts), counts(result.leads)]
        for title, result in quiet(folder, day)
    ]
    print_table(["Input", "Flows", "Alerts", "Leads"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
