-- The tables of format 3. format_3.py sets those of format 2 aside first, and then moves their rows.
--
-- Every change is kept in `facts`. `people`, `cards`, `card_keys`, `accounts` and `forgotten` are
-- derived from the facts, for quick reading. erasure.py says which tables may hold personal data in
-- the clear; the others know a person only by their `number`, which is never used twice.

CREATE TABLE state (
    revision INTEGER NOT NULL,         -- counts the changes that can alter a decision
    scoring_revision INTEGER NOT NULL, -- when the model last changed
    erased_revision INTEGER NOT NULL,  -- when something was last erased that must leave no trace
    rebuilt_revision INTEGER NOT NULL, -- up to which no trace is left in the tables
    wiped_revision INTEGER NOT NULL    -- and none in the write-ahead log
);

CREATE TABLE clock (seen_at REAL NOT NULL, site_at REAL NOT NULL, confirmed_at REAL NOT NULL);

CREATE TABLE facts (
    number INTEGER PRIMARY KEY AUTOINCREMENT, -- a fact that replaces another takes a new one
    person INTEGER NOT NULL,                  -- 0 for a fact that is about no member
    slot BLOB NOT NULL,                       -- hashed with the person's key
    rank BLOB NOT NULL,
    content BLOB NOT NULL,                    -- sealed with the person's key
    steps_blob INTEGER,
    in_ledger INTEGER NOT NULL,
    unsent INTEGER NOT NULL,                  -- the site may not have it
    UNIQUE (person, slot)
);
CREATE INDEX facts_in_ledger ON facts (number) WHERE in_ledger;
CREATE INDEX decisions_unsent ON facts (person) WHERE unsent AND steps_blob IS NULL;
CREATE INDEX passes_unsent ON facts (number) WHERE unsent AND steps_blob IS NOT NULL;

CREATE TABLE people (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    key BLOB NOT NULL,
    name TEXT NOT NULL DEFAULT '',
    name_key TEXT NOT NULL DEFAULT '', -- not unique, because names may clash during a merge
    search_key TEXT NOT NULL DEFAULT '',
    member_id TEXT,
    added REAL NOT NULL DEFAULT 0,
    barred INTEGER NOT NULL DEFAULT 0,
    suspended INTEGER NOT NULL DEFAULT 0,
    last_day TEXT,
    entry TEXT NOT NULL DEFAULT 'walk',
    grace_until REAL,
    consent INTEGER,
    consent_note TEXT,
    passes INTEGER NOT NULL DEFAULT 0,
    enrolled_passes INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX people_by_id ON people (id);
CREATE INDEX people_by_name ON people (name_key);
CREATE INDEX people_by_alphabet ON people (search_key, name_key);
CREATE INDEX people_by_member_id ON people (member_id) WHERE member_id IS NOT NULL;
CREATE INDEX people_by_revision ON people (revision);

CREATE TABLE cards (
    person INTEGER NOT NULL,
    digest TEXT NOT NULL,
    rank BLOB, -- of the fact that gave or removed it
    id TEXT,   -- NULL once removed
    added_at REAL,
    label TEXT,
    used_at REAL,
    PRIMARY KEY (person, digest)
) WITHOUT ROWID;
CREATE INDEX cards_by_digest ON cards (digest);

CREATE TABLE forgotten (id TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX forgotten_by_revision ON forgotten (revision);

-- Which entry was merged into which. One that is still in `people` waits for its heir to arrive.
CREATE TABLE merged (id TEXT PRIMARY KEY, heir TEXT NOT NULL) WITHOUT ROWID;

-- An operator's name is not unique: two doors may each give one out while apart.
CREATE TABLE accounts (id TEXT PRIMARY KEY, name TEXT, added_at REAL, role TEXT, password TEXT);

-- People whose events have yet to be deleted, or handed to the person they were merged into.
CREATE TABLE departed (person INTEGER PRIMARY KEY, heir INTEGER);

-- Steps, cached embeddings and models. Each is sealed with a key of its own.
CREATE TABLE blobs (number INTEGER PRIMARY KEY, sealed BLOB NOT NULL);
CREATE TABLE blob_keys (number INTEGER PRIMARY KEY, key BLOB NOT NULL);

-- The cache of each person's embeddings.
CREATE TABLE templates (person INTEGER PRIMARY KEY, stamp TEXT NOT NULL, vector_blob INTEGER NOT NULL);

CREATE TABLE audit (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    time REAL NOT NULL,
    actor TEXT NOT NULL,
    via TEXT NOT NULL,
    action TEXT NOT NULL,
    person INTEGER,
    detail BLOB -- sealed with the person's key, if there is a person
);

CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    time REAL NOT NULL,
    named INTEGER,
    claimed INTEGER,
    actual INTEGER,
    withheld INTEGER, -- the suspended person behind an `unknown`, for their export and erasure
    kind TEXT NOT NULL DEFAULT 'walk',
    decision TEXT, -- NULL unless the event has a crossing
    review TEXT,
    reviewed_at REAL,
    pass_id TEXT,
    score REAL,
    threshold REAL,
    steps INTEGER NOT NULL,
    crossing INTEGER NOT NULL,
    direction TEXT,
    reason TEXT,
    action TEXT,
    panel TEXT,
    simulated INTEGER NOT NULL,
    steps_blob INTEGER,
    week INTEGER NOT NULL, -- its Monday by the local calendar, in days since 1970
    days_enrolled INTEGER, -- since the enrolment of the member who is known to have walked
    tried INTEGER NOT NULL DEFAULT 0,        -- whether its steps were tried as an impostor's
    version INTEGER NOT NULL DEFAULT 1,      -- rises with each correction
    sent_version INTEGER NOT NULL DEFAULT 0, -- the version that the site has

    -- The member who is known to have walked, and how that is known. A card shows that only if the
    -- walk confirmed it: someone else may have held it.
    walker INTEGER AS (iif(review IS NULL, iif(named = claimed, claimed, NULL), actual)),
    checked_by TEXT AS (CASE
        WHEN walker = claimed THEN 'card' WHEN review IS NOT NULL THEN 'review' END),
    -- The crossing's result: a `CrossingResult` in events.py. What the door did is in `action`.
    outcome TEXT AS (CASE
        WHEN action = 'in_doubt' THEN 'card_in_doubt'
        WHEN kind != 'walk' OR reason IN ('suspended', 'not_a_walk') THEN NULL
        WHEN decision = 'rejected' THEN 'rejected'
        WHEN decision = 'match' THEN CASE
            WHEN checked_by IS NULL OR walker = named THEN 'named'
            WHEN walker IS NULL THEN 'stranger_named' ELSE 'misnamed' END
        WHEN decision = 'unknown' THEN CASE
            WHEN checked_by IS NULL THEN iif(claimed IS NULL, 'unknown', 'card_refused')
            WHEN walker IS NULL THEN 'stranger_unknown' ELSE 'missed' END
    END),
    counted_for INTEGER AS (iif(checked_by IS NULL, ifnull(named, claimed), walker))
);
-- An id begins with its event's time, so both indexes grow at one end and are pruned at the other.
CREATE INDEX events_by_id ON events (substr(id, 1, 13));
CREATE INDEX events_by_time ON events (time);
CREATE INDEX events_unsent ON events (number) WHERE sent_version < version;
CREATE INDEX events_with_steps ON events (time) WHERE steps_blob IS NOT NULL;

-- Counts of walks, which triggers keep equal to the log. A key cannot be NULL: '' and -1 stand in.
CREATE TABLE tallies (
    week INTEGER, outcome TEXT, checked_by TEXT, simulated INTEGER, days_enrolled INTEGER,
    walks INTEGER NOT NULL,
    PRIMARY KEY (week, outcome, checked_by, simulated, days_enrolled)
) WITHOUT ROWID;
CREATE TABLE person_tallies (
    week INTEGER, outcome TEXT, checked_by TEXT, person INTEGER,
    walks INTEGER NOT NULL,
    PRIMARY KEY (week, outcome, checked_by, person)
) WITHOUT ROWID;
-- Counts that no event holds: the walks of people who were forgotten, and the impostor trials.
CREATE TABLE nameless_tallies (
    week INTEGER, outcome TEXT, checked_by TEXT, simulated INTEGER,
    walks INTEGER NOT NULL,
    PRIMARY KEY (week, outcome, checked_by, simulated)
) WITHOUT ROWID;

-- A trigger's subroutine: a row put here adds `walks` to both tallies.
CREATE VIEW count_walk (walks, week, outcome, checked_by, simulated, days_enrolled, person) AS
    SELECT 0, 0, 0, 0, 0, 0, 0;
CREATE TRIGGER count_walk INSTEAD OF INSERT ON count_walk WHEN new.outcome IS NOT NULL BEGIN
    INSERT INTO tallies VALUES (new.week, new.outcome, ifnull(new.checked_by, ''), new.simulated,
        ifnull(new.days_enrolled, -1), new.walks)
        ON CONFLICT DO UPDATE SET walks = walks + new.walks;
    INSERT INTO person_tallies
        SELECT new.week, new.outcome, ifnull(new.checked_by, ''), new.person, new.walks
        WHERE new.person IS NOT NULL
        ON CONFLICT DO UPDATE SET walks = walks + new.walks;
END;
-- Without this, the weeks in which someone came would outlast the log's retention.
CREATE TRIGGER tally_emptied AFTER UPDATE ON person_tallies WHEN new.walks = 0 BEGIN
    DELETE FROM person_tallies WHERE (week, outcome, checked_by, person)
        = (new.week, new.outcome, new.checked_by, new.person);
END;
CREATE TRIGGER event_logged AFTER INSERT ON events BEGIN
    INSERT INTO count_walk VALUES (1, new.week, new.outcome, new.checked_by, new.simulated,
        new.days_enrolled, new.counted_for);
END;
CREATE TRIGGER event_changed AFTER UPDATE OF kind, action, review, named, claimed, actual ON events
BEGIN
    INSERT INTO count_walk VALUES (-1, old.week, old.outcome, old.checked_by, old.simulated,
        old.days_enrolled, old.counted_for);
    INSERT INTO count_walk VALUES (1, new.week, new.outcome, new.checked_by, new.simulated,
        new.days_enrolled, new.counted_for);
END;
CREATE TRIGGER event_deleted AFTER DELETE ON events BEGIN
    INSERT INTO count_walk VALUES (-1, old.week, old.outcome, old.checked_by, old.simulated,
        old.days_enrolled, old.counted_for);
    DELETE FROM blobs WHERE number = old.steps_blob;
END;
CREATE TRIGGER blob_deleted AFTER DELETE ON blobs BEGIN
    DELETE FROM blob_keys WHERE number = old.number;
END;

-- In a backup, the files that the settings name.
CREATE TABLE files (path TEXT PRIMARY KEY, content BLOB NOT NULL);

ALTER TABLE site ADD COLUMN passes_seen INTEGER NOT NULL DEFAULT 0; -- as `seen`, for the passes
