"""`netsentinel score` and `netsentinel train`."""

import re
import sys

import numpy as np
import polars as pl
import pytest
from commands import run
from traffic import scan

from netsentinel import NetSentinelError, analyze
from netsentinel.cli.score import NAMES
from netsentinel.detectors import Edges, Encoder, MidasR

RANDOM = np.random.default_rng(1)
EDGES = pl.DataFrame(
    {
        "src": np.r_[RANDOM.integers(0, 40, 1800), np.full(200, 3)],
        "dst": np.r_[RANDOM.integers(0, 40, 1800), np.full(200, 9)],
        "tick": np.r_[1 + np.arange(1800) // 10, np.full(200, 181)],
        "label": np.r_[np.zeros(1800, int), np.ones(200, int)],
    }
)
RECORDS = pl.DataFrame(
    {
        "size": np.r_[RANDOM.normal(5, 1, 980), RANDOM.normal(30, 9, 20)].round(2),
        "drift": RANDOM.normal(0, 1, 1000).round(2),
        "proto": RANDOM.choice(["tcp", "udp"], 1000),
        "label": ["normal."] * 980 + ["smurf."] * 20,
    }
)


@pytest.fixture
def score(tmp_path):
    def score(table, detector, *options, fails=False):
        path, out = tmp_path / "table", tmp_path / "scores.csv"
        path.write_bytes(table.encode() if isinstance(table, str) else table)
        result = run("score", path, "--detector", detector, "-o", out, "--overwrite", *options)
        assert result.exit_code == int(fails), result.output
        return result.output if fails else (pl.read_csv(out)["score"].to_list(), result.output)

    return score


@pytest.mark.parametrize("name", NAMES)
def test_each_detector_finds_what_was_planted(score, name):
    table = RECORDS if name in ("mstream", "memstream", "subspace") else EDGES
    scores, printed = score(table.write_csv(), name, "--label", "label")
    assert len(scores) == len(table)
    assert float(re.search(r"ROC-AUC +(\S+)", printed)[1]) > 0.75 and "AUC-PR" in printed


def test_it_equals_the_python_api(score):
    edges = Edges(EDGES["src"], EDGES["dst"], EDGES["tick"])
    assert score(EDGES.write_csv(), "midas-r", "--set", "decay=0.3")[0] == MidasR(decay=0.3).score(edges).tolist()


def test_hosts_may_be_addresses_or_names(score):
    def named(pattern):
        return score(
            EDGES.with_columns(pl.format(pattern, end).alias(end) for end in ("src", "dst")).write_csv(), "midas-r"
        )[0]

    assert named("10.0.0.{}") == named("host-{}.example") == named("2001:db8::{}")


def test_the_label_is_never_a_feature(score):
    table = RECORDS.rename({"label": "verdict"})
    assert (
        score(table.write_csv(), "memstream", "--label", "Verdict")[0]
        == score(table.drop("verdict").write_csv(), "memstream")[0]
    )


SAVED_AS = {
    "semicolons and decimal commas": lambda table: table.write_csv(separator=";", decimal_comma=True),
    "tabs": lambda table: table.write_csv(separator="\t"),
    "windows": lambda table: "\ufeff" + table.write_csv(line_terminator="\r\n", quote_style="always"),
    "title and empty rows": lambda table: "Monday,,,\n\n" + table.write_csv().replace("\n", "\n,,,\n", 5) + "\n\n",
    "upper case": lambda table: table.write_csv().upper(),
    "pandas's index": lambda table: table.to_pandas().to_csv(),
    "comments": lambda table: "# Monday\n# Rows: 3, kinds: 2\n" + table.write_csv(),
    "commented header": lambda table: "# Monday\n# " + table.write_csv(separator=" "),
    "aligned with spaces": lambda table: table.to_pandas().to_string(index=False),
    "two unnamed index columns": lambda table: table.to_pandas().set_index([np.arange(len(table))] * 2).to_csv(),
    "parquet": lambda table: table.to_pandas().to_parquet(),
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize(("table", "name"), [(EDGES, "midas-r"), (RECORDS, "mstream")], ids=["edges", "records"])
def test_a_table_as_people_save_it(score, form, table, name):
    assert score(SAVED_AS[form](table), name, "--label", "label")[0] == score(table.write_csv(), name)[0]


def test_edges_without_a_header(score):
    expected, comments = score(EDGES.write_csv(), "midas")[0], "# Directed graph\n# Nodes: 40 Edges: 2000\n"
    assert score(comments + EDGES.drop("label").write_csv(include_header=False, separator=" "), "midas")[0] == expected
    weighted = EDGES.select("src", "dst", "label", "tick").write_csv(include_header=False)
    assert score(weighted, "midas", "--ignore", "3")[0] == expected


@pytest.mark.parametrize("first", ["1,,3,4", "1,,,4", "NA,2,3,4", "0,1,2,0"])
def test_without_a_header_the_first_row_is_kept(score, first):
    rows = first + "\n1,?,?,?\n" + "".join(f"{n % 3},{n % 5},{n % 7},{n % 2}\n" for n in range(40))
    scores, printed = score(rows, "memstream")
    assert scores == score("a,b,c,d\n" + rows, "memstream")[0]
    assert "Header   none" in printed


@pytest.mark.parametrize("text", ["0,1,2,3\n5,6,7,8\n", "0,1,2,kind\n5,6,7,x\n", ",0,1\n0,6,7\n"])
def test_the_numbers_that_pandas_gives_to_columns_are_a_header(score, text):
    assert len(score(text, "mstream")[0]) == 1


def test_a_missing_number_takes_the_one_above(score):
    table = RECORDS.drop("label").write_csv()
    scores, printed = score(table + "-3,5,tcp\nNA,,tcp\n", "memstream")
    assert scores == score(table + "-3,5,tcp\n-3,5,tcp\n", "memstream")[0]
    assert scores != score(table + "-3,5,tcp\n0,0,tcp\n", "memstream")[0]
    assert "2, first at line 1,003" in printed


def test_a_no_break_space_is_a_space(score):
    table = "src,dst,tick\na,mail server,1\na,mail server,2\n"
    assert score(table.replace(" ", "\xa0", 1), "midas")[0] == score(table, "midas")[0]


def test_labels_may_have_decimal_commas(score):
    assert "1 of 2 are anomalies" in score("a;y\n1,5;0,0\n2;1,0\n", "mstream", "--label", "y")[1]


def test_parquet_durations_are_numbers_and_bytes_are_text(score):
    plain = RECORDS.with_columns(pl.col("size").cast(int))
    typed = plain.with_columns(size=pl.duration(seconds="size"), proto=pl.col("proto").cast(pl.Binary))
    assert score(typed.to_pandas().to_parquet(), "memstream")[0] == score(plain.write_csv(), "memstream")[0]


def test_a_parquet_nan_is_a_missing_host(score, tmp_path):
    pl.DataFrame({"src": [1, np.nan], "dst": [1, 2], "tick": [1, 2]}, strict=False).write_parquet(tmp_path / "nan")
    assert "row 2: src is empty" in score((tmp_path / "nan").read_bytes(), "midas", fails=True)


def test_too_many_words_are_refused(score, tmp_path):
    table = pl.DataFrame({f"c{n}": [f"word{row}" for row in range(64)] for n in range(65)}).write_csv()
    assert "the limit is 4,096 features" in score(table, "memstream", fails=True)
    assert "over 4,096" in run("train", tmp_path / "table", "-o", tmp_path / "encoder.npz", "--encoder", "pca").output


def test_a_tick_that_steps_back_counts_as_the_latest(score):
    scores, printed = score("src,dst,tick\n1,2,1\n1,2,3\n1,2,2\n", "midas")
    assert scores == score("src,dst,tick\n1,2,1\n1,2,3\n1,2,3\n", "midas")[0]
    assert "1, first at line 4" in printed


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        ("", "midas", "the file is empty"),
        ("src,dst,tick\n", "midas", "no rows"),
        (b"\xff\xfea\0", "midas", "UTF-8"),
        (b"PAR1 and no more", "midas", "not a readable table"),
        ("a,b,c\n1,2,3\n", "midas", "has the columns src, dst and tick; this has a, b, c"),
        ("src,dst,tick\n1,2,1\n\n1,,2\n", "midas", "line 4: dst is empty"),
        ("src,dst,tick\n1,2,1\n1,2,1.5\n", "midas", "line 3: tick is '1.5', not a whole number"),
        ("src,dst,tick\n1,2,1\n1,2,1\n1,2,1\n1,2,1,9\n", "midas", "line 5 has more than the 3 fields"),
        ("src,dst,tick\n1,2,1\nNA,2,2\n", "midas", "line 3: src is 'NA', which marks a missing host"),
        ("1,2,1,1700\n1,2,1,1701\n", "midas", "three columns, src, dst and tick; this has 4"),
        ("src,dst,tick\n1,2,1\n", f"midas --set seed={2**64}", "seed: Input should be less than"),
        ("a b c\n1 2 3\n1   3\n1 2 3\n", "mstream", "line 3 has fewer than the 3 fields"),
        ('a,b\n1,"x\ny"\n2,z\n3,z\nten,z\n', "mstream", "line 6: a is 'ten'"),
        ("#separator \\x09\n#fields\ta\tb\n1\t2\n", "mstream", "this is a Zeek log"),
        ("*,b\n1,1\n", "mstream", "rename the column *"),
        ("a,b\n1,1\n", "mstream --set encoder=pac", "neither a file nor one of identity, pca"),
        ("a,b\n1,1\n", "mstream --set encoder=bottleneck", "needs --label"),
        ("a,b\nx,y\n", "mstream --set encoder=pca", "no numeric column"),
        ("a,b\n1,1\n2,2\nabout 3,3\n", "mstream", "line 4: a is 'about 3', not a plain number"),
        ('a,b\n"1,200",1\n"2,500",2\n', "mstream", "line 2: a is '1,200', not a plain number"),
        ("a;b\n5;0,5\n1.032;2\n", "mstream", "line 3: a is '1.032', which may be a decimal or thousands"),
        ("a,b\n1,1\ninf,2\n", "mstream", "line 3: a is 'inf', not a finite number"),
        ("a,y\n1,1\n2,-1\n", "mstream --label y", "Pass --normal with one of 1, -1"),
        ("a,y\n1,1\n", "mstream --label z", "there is no column z"),
        ("a,b\n1,1\n", "mstream --set colour=red", "mstream has no setting colour"),
        ("a,b\n1,1\n", "mstream --set decay=fast", "decay: Input should be a valid number"),
        ("a,b\n1,1\n", "memstream --set replacement=best", "replacement must be one of"),
    ],
)
def test_bad_input_is_named(score, table, arguments, message):
    assert message in score(table, *arguments.split(), fails=True)


def test_the_output_follows_its_suffix_and_replaces_only_our_own(tmp_path):
    table, out = tmp_path / "edges.csv", tmp_path / "scores.parquet"
    EDGES.write_csv(table)
    assert [run("score", table, "--detector", "midas", "-o", out).exit_code for _ in range(2)] == [0, 0]
    assert pl.read_parquet(out).shape == (len(EDGES), 2)
    assert "not written by NetSentinel" in run("score", table, "--detector", "midas", "-o", table, "--overwrite").output
    EDGES.head(9).write_csv(table)
    assert "another table" in run("score", table, "--detector", "midas", "-o", out).output


@pytest.mark.parametrize("detector", ["memstream", "mstream"])
@pytest.mark.parametrize("kind", ["pca", "autoencoder", "bottleneck"])
def test_an_encoder_trained_on_a_table_runs_without_torch(score, tmp_path, monkeypatch, kind, detector):
    if kind != "pca":
        pytest.importorskip("torch")
    table, encoder = tmp_path / "records.csv", tmp_path / "encoder.npz"
    RECORDS.write_csv(table)
    options = ["--encoder", kind, "--detector", detector, "--label", "label", "--steps", 50]
    assert run("train", table, "-o", encoder, *options).exit_code == 0
    assert Encoder.load(encoder).kind == kind
    monkeypatch.setitem(sys.modules, "torch", None)
    scores, _ = score(RECORDS.write_csv(), detector, "--set", f"encoder={encoder}")
    assert scores != score(RECORDS.write_csv(), detector)[0]
    assert "which this table lacks" in score("a,b\n1,2\n", detector, "--set", f"encoder={encoder}", fails=True)


def test_an_encoder_says_how_its_columns_are_read(score, tmp_path):
    table, encoder = RECORDS.rename({"proto": "x=y"}).with_columns(port=pl.col("size").cast(int)), tmp_path / "e.npz"
    table.write_csv(tmp_path / "records.csv")
    assert run("train", tmp_path / "records.csv", "-o", encoder, "--encoder", "pca", "--text", "port").exit_code == 0
    scores, printed = score(table.with_columns(new=1).write_csv(), "memstream", "--set", f"encoder={encoder}")
    assert scores == score(table.write_csv(), "memstream", "--set", f"encoder={encoder}", "--text", "port")[0]
    assert "Text     x=y, port" in printed and "Left out new, which the encoder was not fitted to" in printed


def test_a_table_of_over_a_thousand_columns(score, tmp_path):
    table, encoder = tmp_path / "wide.parquet", tmp_path / "encoder.npz"
    pl.DataFrame(np.random.default_rng(0).normal(size=(20, 1100))).write_parquet(table)
    assert run("train", table, "-o", encoder, "--encoder", "pca", "--detector", "mstream").exit_code == 0
    assert len(score(table.read_bytes(), "mstream", "--set", f"encoder={encoder}")[0]) == 20


def test_the_bottleneck_needs_both_labels(tmp_path):
    pytest.importorskip("torch")
    RECORDS.head(50).write_csv(tmp_path / "normal.csv")
    result = run("train", tmp_path / "normal.csv", "-o", tmp_path / "e.npz", "--encoder=bottleneck", "--label=label")
    assert "needs normal and anomalous rows" in result.output


def test_training_without_torch_says_what_to_install(sample, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = run("train", sample, "-o", tmp_path / "encoder.npz")
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "needs torch" in result.output
    assert "needs torch" in run("train", tmp_path / "not read", "-o", tmp_path / "encoder.npz").output


def test_settings_seat_any_detector_and_give_it_an_encoder(sample, tmp_path):
    config, out = tmp_path / "settings.yaml", tmp_path / "out"
    assert run("train", sample, "-o", tmp_path / "office.npz", "--encoder", "pca").exit_code == 0
    config.write_text(
        f"panels: {{scan: {{learned: {list(NAMES)}}}}}\ndetectors: {{memstream: {{encoder: office.npz}}}}"
    )
    result = analyze(sample, out, scores=True, config=config)
    assert (tuple(result.learned), len(result.alerts)) == (NAMES, 3)
    assert "anoedge-g" in next(alert.because for alert in result.alerts if alert.behaviour == "port-scan")
    chosen = pl.read_parquet(out / "scores.parquet")["detector.memstream"]
    analyze(sample, out, scores=True)
    assert not chosen.equals(pl.read_parquet(out / "scores.parquet")["detector.memstream"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("panels: {portscan: {learned: midas}}", "the panels are"),
        ("panels: {scan: {learned: [midas-x]}}", "the learned detectors are"),
        ("detectors: {midas-r: {decay: 7}}", "decay must be between 0 and 1"),
        ("detectors: {memstream: {encoder: nowhere.npz}}", "nowhere.npz: no such file"),
        ("colour: red", "unknown key .colour"),
        ("[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_in_the_settings_is_named(lab, tmp_path, text, message):
    (tmp_path / "settings.yaml").write_text(text)
    with pytest.raises(NetSentinelError, match=message):
        lab.analyze(scan([1]), config=tmp_path / "settings.yaml")
