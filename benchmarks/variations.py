"""Synthetic variations on the public campus day, as Zeek conn logs. Tests and benchmarks/detection.py share them."""

import gzip

import numpy as np
import polars as pl

DAY = 86_400


def read_day(folder):
    """Every column as text but `ts`, and `episode`, which is empty for benign flows."""
    lines = gzip.decompress((folder / "conn.log.gz").read_bytes()).splitlines(keepends=True)
    text = b"".join(line.removeprefix(b"#fields\t") for line in lines if line[:1] != b"#" or line[:7] == b"#fields")
    flows = pl.read_csv(text, separator="\t", infer_schema=False, quote_char=None)
    flows = flows.join(pl.read_csv(folder / "attacks.csv.gz"), on="uid", how="left", maintain_order="left")
    return flows.with_columns(pl.col("ts").cast(pl.Float64), pl.col("episode").fill_null(""))


def write_log(path, *parts):
    with path.open("wb") as file:
        for number, part in enumerate(each for some in parts for each in ([some] if hasattr(some, "drop") else some)):
            rows = part.drop("episode")
            if not number:
                file.write(b"#separator \\x09\n#fields\t" + "\t".join(rows.columns).encode() + b"\n")
            rows.write_csv(file, separator="\t", include_header=False, float_precision=6, quote_style="never")
    return path


def benign(day):
    return day.filter(pl.col("episode") == "")


def next_day(day):
    return day.with_columns(pl.col("ts") + DAY, pl.col("uid") + "n")


def copies(day, hosts, seed=1):
    """The benign hosts again and again, each set in subnets of its own, with its clock turned round the day."""
    flows, start = benign(day), day["ts"].min()
    originals = flows.filter(pl.col("id.orig_h").str.ends_with(".50"))["id.orig_h"].n_unique()
    for number, shift in enumerate(np.random.default_rng(seed).uniform(0, DAY, -(-hosts // originals))):
        high, low = divmod(number, 20)
        subnet = rf"10.{100 + high}.{low + 1}${{1}}."
        yield flows.with_columns(
            (pl.col("ts") - start + shift) % DAY + start,
            pl.col("uid") + str(number),
            pl.col("id.orig_h", "id.resp_h").str.replace(r"^10\.20\.(\d)\.", subnet),
        )


def without_replies(flows):
    """As a tap that sees only originators' packets would have it."""
    history = pl.col("history").str.replace_all("[a-z^]", "")
    state = (
        pl.when(pl.col("proto") == "icmp").then(pl.lit("OTH"))
        .when(pl.col("proto") == "udp").then(pl.lit("S0"))
        .when(~history.str.contains("S")).then(pl.lit("OTH"))
        .when(history.str.contains("R")).then(pl.lit("RSTOS0"))
        .when(history.str.contains("F")).then(pl.lit("SH"))
        .otherwise(pl.lit("S0"))
    )  # fmt: skip
    zeros = dict.fromkeys(("resp_bytes", "resp_pkts", "resp_ip_bytes"), pl.lit("0"))
    return flows.filter(pl.col("orig_pkts") != "0").with_columns(
        history=history.replace("", "-"), conn_state=state, **zeros
    )


def reshuffled(day, seed):
    """Each attack at another time, and with another of the inside hosts in the place of its own."""
    random, start = np.random.default_rng(seed), day["ts"].min()
    parts = [benign(day)]
    for _, attack in sorted(day.filter(pl.col("episode") != "").partition_by("episode", as_dict=True).items()):
        room, turn = DAY - (attack["ts"].max() - attack["ts"].min()), random.integers(7)
        others = {f"10.20.{n + 1}.50": f"10.20.{(n + turn) % 7 + 1}.50" for n in range(7)}
        moved = pl.col("ts") - attack["ts"].min() + start + random.uniform(0, room)
        parts.append(attack.with_columns(moved, pl.col("id.orig_h", "id.resp_h").replace(others)))
    return pl.concat(parts)
