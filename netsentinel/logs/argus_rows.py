"""The rows of an Argus CSV as the rows of a conn log."""

import polars as pl

LINK_HEADER = 14


def _port(name: str) -> pl.Expr:
    text = pl.col(name).replace("", "0").fill_null("0")
    return pl.coalesce(text.cast(pl.Int64, strict=False), text.str.slice(2).str.to_integer(base=16, strict=False))


def as_conn(fields: pl.DataFrame) -> pl.DataFrame:
    proto = pl.col("proto").replace({"ipv6-icmp": "icmp", "rtp": "udp", "rtcp": "udp", "udt": "udp"})
    tcp, icmp = proto == "tcp", proto == "icmp"
    packets, total, sent = (pl.col(name).cast(pl.Int64, strict=False) for name in ("totpkts", "totbytes", "srcbytes"))
    replies = pl.when(total == sent).then(0).when(sent == 0).then(packets).otherwise(packets // 2)
    orig, resp = (pl.col("state").str.split("_").list.get(side, null_on_oob=True).fill_null("") for side in (0, 1))

    def letters(flags: pl.Expr, spelling: dict[str, str]) -> pl.Expr:
        return pl.concat_str(
            pl.when(flags.str.contains(flag)).then(pl.lit(letter)).otherwise(pl.lit(""))
            for flag, letter in spelling.items()
        )

    history = letters(orig, {"S": "S", "A": "A", "P": "D", "F": "F", "R": "R"}) + letters(
        resp, {"S": "h", "P": "d", "F": "f", "R": "r"}
    )
    kind, code = _port("sport") % 256, _port("sport") // 256
    columns = {
        "ts": pl.col("starttime").str.replace_all("/", "-"),
        "duration": pl.col("dur"),
        "proto": proto,
        "id.orig_h": pl.col("srcaddr"),
        "id.resp_h": pl.col("dstaddr"),
        "id.orig_p": pl.when(icmp).then(kind).otherwise(_port("sport")),
        "id.resp_p": pl.when(icmp).then(code).otherwise(_port("dport")),
        "conn_state": pl.when(replies == 0).then(pl.lit("S0")).otherwise(pl.lit("SF")),
        "history": pl.when(tcp).then(history).otherwise(pl.lit("D")),
        "orig_pkts": packets - replies,
        "resp_pkts": replies,
        "orig_ip_bytes": (sent - LINK_HEADER * (packets - replies)).clip(0),
        "resp_ip_bytes": (total - sent - LINK_HEADER * replies).clip(0),
    } | dict.fromkeys(("uid", "ip_proto", "local_orig", "local_resp"), pl.lit(None))
    return fields.select("whole", **{name: column.cast(pl.String) for name, column in columns.items()})
