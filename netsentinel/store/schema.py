"""The tables. Times are microseconds since the epoch, and evidence is in the JSON of codec.py."""

APPLICATION = int.from_bytes(b"NtSn")
FORMAT = 1

SCHEMA = """
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;

-- What `analyze` read. The incidents of a live source have no origin.
CREATE TABLE origins (number INTEGER PRIMARY KEY, identity TEXT NOT NULL, bpf TEXT NOT NULL, UNIQUE (identity, bpf));

-- Only what is searched and sorted on, so that reading all of it is quick.
CREATE TABLE incidents (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    origin INTEGER REFERENCES origins,
    hidden INTEGER NOT NULL DEFAULT 0,  -- by a benign label
    alert INTEGER NOT NULL,
    behaviour TEXT NOT NULL,
    score REAL NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    panel TEXT NOT NULL,  -- the one whose votes it shows
    ayes INTEGER NOT NULL,  -- how many of its members fired, of those that voted
    voters INTEGER NOT NULL,
    likeness TEXT NOT NULL,  -- the same for incidents that look alike
    sensor TEXT NOT NULL,  -- empty if it was given no name
    subject TEXT
);
CREATE INDEX by_subject ON incidents (subject, sensor) WHERE sensor != '';
CREATE INDEX worst_first ON incidents (hidden, alert DESC, score DESC, start, id, behaviour, end);

CREATE TABLE evidence (
    incident INTEGER PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
    account TEXT NOT NULL,  -- the Incident, less the next three
    findings TEXT NOT NULL,
    selectors TEXT NOT NULL,
    picture TEXT NOT NULL
);

CREATE TABLE hosts (
    incident INTEGER REFERENCES incidents ON DELETE CASCADE,
    host TEXT,
    PRIMARY KEY (incident, host)
) WITHOUT ROWID;
CREATE INDEX by_host ON hosts (host);
-- A flood has too many hosts for a row each: see crowds.py.
CREATE TABLE crowds (
    bucket INTEGER,
    incident INTEGER REFERENCES incidents ON DELETE CASCADE,
    hashes BLOB NOT NULL,
    PRIMARY KEY (bucket, incident)
) WITHOUT ROWID;
CREATE INDEX by_crowd ON crowds (incident);

-- What a sensor has raised, in order. The counter `written` says how many are in its logs for certain.
-- An incident is raised again, under the same id, if it goes on to another behaviour.
CREATE TABLE alerts (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    time INTEGER NOT NULL,
    behaviour TEXT NOT NULL,
    reached INTEGER NOT NULL,  -- the end of the traffic that was known by then
    account TEXT NOT NULL,  -- as it was raised; see `evidence`
    UNIQUE (id, behaviour)
);
CREATE TABLE parties (
    party TEXT,
    alert INTEGER REFERENCES alerts ON DELETE CASCADE,
    PRIMARY KEY (party, alert)
) WITHOUT ROWID;
CREATE INDEX by_alert ON parties (alert);

-- The outputs that have been in the settings, and the alerts that each has yet to receive.
CREATE TABLE outputs (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE outbox (
    output TEXT REFERENCES outputs,
    alert INTEGER REFERENCES alerts ON DELETE CASCADE,
    failures INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (output, alert)
) WITHOUT ROWID;
CREATE INDEX by_waiting ON outbox (alert);

-- A label needs no incident. The latest on a thing stands, and the earlier ones are there for undoing it.
CREATE TABLE labels (
    revision INTEGER PRIMARY KEY,
    about TEXT NOT NULL,
    malicious INTEGER NOT NULL,
    note TEXT NOT NULL,
    time INTEGER NOT NULL,
    summary TEXT NOT NULL,
    findings TEXT NOT NULL,
    allow TEXT NOT NULL  -- the allowlist entry that came with it, or null in JSON
);
CREATE INDEX by_thing ON labels (about);
CREATE VIEW standing AS SELECT * FROM labels AS label
    WHERE revision = (SELECT max(revision) FROM labels WHERE about = label.about);

CREATE TABLE panels (
    name TEXT NOT NULL UNIQUE,
    alert_level REAL,  -- null if it gives only leads
    behaviour TEXT NOT NULL,  -- as its rule file had it
    learned TEXT NOT NULL  -- the state of its consensus, which labels are no part of
);
"""
