"""The same few names, in each form that Zeek and Suricata log them in."""

from logbook import eve_event, lines, tsv, zeek_record
from traffic import CLIENT, SERVER

ASKING = {"ts": "1700000000.5", "id.orig_h": CLIENT, "id.orig_p": "5000", "id.resp_h": SERVER, "id.resp_p": "53"}
WEB = ASKING | {"ts": "1700000001.5", "id.resp_p": "8080"}
ZEEK_NAMES = [
    [
        ASKING
        | {"query": "WWW.Example.com", "qtype": "1", "rtt": "0.25", "answers": "cdn.example,192.0.2.7,2001:db8::7"},
        ASKING | {"id.resp_p": "5353", "query": "printer.local", "qtype": "1", "rtt": "-", "answers": "10.0.0.3"},
    ],
    [WEB | {"server_name": "a\\x09b.example"}, WEB | {"server_name": "-"}],
    [WEB | {"ts": "1700000002.5", "trans_depth": "1", "host": "example.org:8080"}],
]
QUESTION = {"rrname": "WWW.Example.com", "rrtype": "A"}
ADDRESSES = ["192.0.2.7", "2001:0db8:0000:0000:0000:0000:0000:0007"]
ANSWERS = [{"rrname": "cdn.example", "ttl": 0, "rdata": data} for data in ("cdn.example", *ADDRESSES)]


def eve_names(question, *answers, turned=False):
    return lines(
        [
            eve_event(ASKING, "dns", dns=question),
            *(eve_event(ASKING | {"ts": "1700000000.75"}, "dns", turned=turned, dns=each) for each in answers),
            eve_event(WEB, "tls", tls={"sni": "a\tb.example"}),
            eve_event(WEB | {"ts": "1700000002.5"}, "http", http={"hostname": "example.org"}),
            eve_event(WEB, "fileinfo", http={"hostname": "example.org"}),
        ]
    )


QUERY, ANSWER = QUESTION | {"type": "query"}, QUESTION | {"type": "answer"}
NAME_LOGS = {
    "zeek": "".join(map(tsv, ZEEK_NAMES)),
    "zeek json": lines(zeek_record(row) for log in ZEEK_NAMES for row in log),
    "eve 1": eve_names(QUERY, *(ANSWER | {"rdata": each} for each in ADDRESSES), turned=True),
    "eve 2": eve_names(QUERY, ANSWER | {"answers": ANSWERS}),
    "eve 2, grouped": eve_names(QUERY, ANSWER | {"grouped": {"CNAME": ["cdn.example"], "A": ADDRESSES}}),
    "eve 3": eve_names(
        {"type": "request", "queries": [QUESTION]},
        {"type": "response", "queries": [QUESTION], "answers": ANSWERS},
        turned=True,
    ),
}
