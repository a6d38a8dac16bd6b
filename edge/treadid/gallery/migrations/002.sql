-- Cards, membership, operators and the audit log; and rows that can be erased where they lie.

-- Set while templates remain that were made with the adaptation of someone since forgotten.
ALTER TABLE state ADD COLUMN adapted_templates INTEGER NOT NULL DEFAULT 0;

ALTER TABLE people ADD COLUMN search_key TEXT NOT NULL DEFAULT '';
ALTER TABLE people ADD COLUMN ends_at REAL;
ALTER TABLE people ADD COLUMN card_only INTEGER NOT NULL DEFAULT 0;
ALTER TABLE people ADD COLUMN learning INTEGER NOT NULL DEFAULT 0;
ALTER TABLE people ADD COLUMN enrolled_passes INTEGER NOT NULL DEFAULT 0;
UPDATE people SET search_key = search_key(name), enrolled_passes =
    (SELECT count(*) FROM passes WHERE person_id = people.id AND origin = 'enrolled');

-- Doors that already have cards may join one site, so there can be several keys.
CREATE TABLE card_keys (id TEXT PRIMARY KEY, secret TEXT NOT NULL, made_at REAL NOT NULL);

-- Neither a digest nor an account's name is unique: two doors may each give one out while apart.
CREATE TABLE cards (id TEXT, person_id TEXT, key_id TEXT, digest TEXT, added_at REAL);
CREATE INDEX cards_by_id ON cards (substr(id, 1, 8));
CREATE INDEX cards_by_digest ON cards (substr(digest, 1, 4));
CREATE INDEX cards_by_person ON cards (person_id);

CREATE TABLE accounts (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    password_hash TEXT NOT NULL,
    added_at REAL NOT NULL
);

CREATE TABLE audit (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    time REAL NOT NULL,
    actor TEXT NOT NULL,
    via TEXT NOT NULL,
    action TEXT NOT NULL,
    person_id TEXT,
    detail TEXT
);

-- Cards and accounts that were removed, and where backups lie: see ledger.py.
CREATE TABLE removed (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE backups (folder TEXT PRIMARY KEY, newest TEXT NOT NULL);

-- A row from a restore until an operator confirms it.
CREATE TABLE restored (written_at REAL NOT NULL, restored_at REAL NOT NULL);

ALTER TABLE outbox RENAME TO old;
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
    kind TEXT NOT NULL,
    person_id TEXT,
    pass_id TEXT,
    record_id TEXT, -- of a card, a card key, an account or a membership
    offer INTEGER NOT NULL DEFAULT 0, -- the site keeps its own word, if it has one
    seen INTEGER NOT NULL -- site.seen when the change was made
);
INSERT INTO outbox (number, id, kind, person_id, pass_id, seen) SELECT * FROM old;
DROP TABLE old;
CREATE INDEX outbox_by_person ON outbox (person_id);

-- Read the site again, for the cards and end dates that format 1 had no place for.
UPDATE site SET seen = 0;

ALTER TABLE passes RENAME TO old;
CREATE TABLE passes (
    id TEXT,
    person_id TEXT,
    origin TEXT CHECK (origin IN ('enrolled', 'confirmed')),
    time REAL,
    steps_blob INTEGER,
    batch TEXT -- shared by the passes of one enrolment
);
INSERT INTO passes SELECT *, iif(origin = 'confirmed', id, (
    SELECT min(id) FROM old near
    WHERE person_id = old.person_id AND origin = 'enrolled' AND abs(time - old.time) < 2
)) FROM old;
DROP TABLE old;
CREATE INDEX passes_by_id ON passes (substr(id, 1, 8));
CREATE INDEX passes_by_person ON passes (person_id);

-- Padded as `blobs` is, and to a length that leaves the least of a row in the table's own pages.
ALTER TABLE templates RENAME TO old;
CREATE TABLE templates (
    person_number INTEGER PRIMARY KEY,
    stamp TEXT NOT NULL,
    padding BLOB AS (zeroblob(4611 - (length(stamp) + length(vector) + 299) % 4012)) STORED,
    vector BLOB NOT NULL
);
INSERT INTO templates SELECT * FROM old;
DROP TABLE old;

ALTER TABLE events RENAME TO old;
CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    id TEXT,
    time REAL,
    person_id TEXT,
    claimed_id TEXT,
    actual_id TEXT,
    withheld_id TEXT, -- the suspended person behind an `unknown`, for their export and erasure
    kind TEXT DEFAULT 'walk',
    decision TEXT,
    review TEXT,
    reviewed_at REAL,
    pass_id TEXT,
    score REAL,
    threshold REAL,
    steps INTEGER,
    crossing INTEGER,
    direction TEXT,
    reason TEXT,
    action TEXT,
    panel TEXT,
    simulated INTEGER,
    steps_blob INTEGER,
    week INTEGER,          -- its Monday by the local calendar, in days since 1970
    days_enrolled INTEGER, -- since the enrolment of the member who is known to have walked
    version INTEGER DEFAULT 1,      -- rises with each correction
    sent_version INTEGER DEFAULT 0, -- the version that the site has

    -- Each room shrinks by the bytes that its columns grow, so that no update changes the size of
    -- a row. A room has under 58 bytes, from where SQLite needs another to note its length.
    review_room BLOB AS (iif(id IS NULL, NULL, zeroblob(
        56 - length(printf('%s%s', actual_id, review)) - 8 * (reviewed_at IS NOT NULL)
        - ifnull((days_enrolled > 1) + (days_enrolled > 127) + (days_enrolled > 32767), 0)
    ))) STORED,
    pass_room BLOB AS (iif(id IS NULL, NULL, zeroblob(
        42 - length(printf('%s', pass_id))
        - (version > 1) - (version > 127) - (version > 32767)
        - (sent_version > 1) - (sent_version > 127) - (sent_version > 32767)
    ))) STORED,
    door_room BLOB AS (iif(id IS NULL, NULL, zeroblob(
        50 - length(printf('%s%s%s', kind, action, panel))
    ))) STORED,

    tags TEXT AS (printf('%3.3s%3.3s%3.3s%3.3s', person_id, claimed_id, actual_id, withheld_id)),

    -- The member who is known to have walked, and how that is known.
    walker_id TEXT AS (iif(review IS NULL, claimed_id, actual_id)),
    checked_by TEXT AS (CASE
        WHEN walker_id = claimed_id THEN 'card' WHEN review IS NOT NULL THEN 'review' END),
    outcome TEXT AS (CASE
        WHEN kind != 'walk' OR reason = 'suspended' THEN NULL
        WHEN decision = 'rejected' THEN 'rejected'
        WHEN decision = 'match' THEN CASE
            WHEN checked_by IS NULL OR walker_id = person_id THEN 'named'
            WHEN walker_id IS NULL THEN 'stranger_named' ELSE 'misnamed' END
        WHEN decision = 'unknown' THEN CASE
            WHEN checked_by IS NULL THEN 'unknown'
            WHEN walker_id IS NULL THEN 'stranger_unknown' ELSE 'missed' END
    END)
);

INSERT INTO events (
    number, id, time, decision, person_id, claimed_id, actual_id, review, pass_id, score, threshold,
    steps, crossing, direction, reason, action, simulated, steps_blob, version, sent_version,
    week, days_enrolled
) SELECT *,
    unixepoch(date(time, 'unixepoch', 'localtime', '-6 days', 'weekday 1')) / 86400,
    (SELECT CAST(max(time - enrolled_at, 0) / 86400 AS INTEGER) FROM people
     WHERE id = iif(review IS NULL, claimed_id, actual_id))
FROM old;
DROP TABLE old;
CREATE INDEX events_by_id ON events (substr(id, 1, 8));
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
    person_number INTEGER, week INTEGER,
    named, named_by_card, named_by_review, misnamed_by_card, misnamed_by_review,
    missed_by_card, missed_by_review, rejected,
    PRIMARY KEY (person_number, week)
) WITHOUT ROWID;

-- A trigger's subroutine: a row put here adds `walks` to both tallies.
CREATE VIEW count_walk (walks, week, outcome, checked_by, simulated, days_enrolled, person_id) AS
    SELECT 0, 0, 0, 0, 0, 0, 0;
CREATE TRIGGER count_walk INSTEAD OF INSERT ON count_walk WHEN new.outcome IS NOT NULL BEGIN
    INSERT INTO tallies VALUES (new.week, new.outcome, ifnull(new.checked_by, ''), new.simulated,
        ifnull(new.days_enrolled, -1), new.walks)
        ON CONFLICT DO UPDATE SET walks = walks + new.walks;
    INSERT INTO person_tallies SELECT number, new.week,
        new.walks * (new.outcome = 'named' AND new.checked_by IS NULL),
        new.walks * (new.outcome = 'named' AND new.checked_by IS 'card'),
        new.walks * (new.outcome = 'named' AND new.checked_by IS 'review'),
        new.walks * (new.outcome = 'misnamed' AND new.checked_by IS 'card'),
        new.walks * (new.outcome = 'misnamed' AND new.checked_by IS 'review'),
        new.walks * (new.outcome = 'missed' AND new.checked_by IS 'card'),
        new.walks * (new.outcome = 'missed' AND new.checked_by IS 'review'),
        new.walks * (new.outcome = 'rejected')
        FROM people WHERE id = new.person_id
        ON CONFLICT DO UPDATE SET
            named = named + excluded.named,
            named_by_card = named_by_card + excluded.named_by_card,
            named_by_review = named_by_review + excluded.named_by_review,
            misnamed_by_card = misnamed_by_card + excluded.misnamed_by_card,
            misnamed_by_review = misnamed_by_review + excluded.misnamed_by_review,
            missed_by_card = missed_by_card + excluded.missed_by_card,
            missed_by_review = missed_by_review + excluded.missed_by_review,
            rejected = rejected + excluded.rejected;
    -- Or the weeks in which someone came would outlast the log's retention.
    DELETE FROM person_tallies WHERE new.walks < 0 AND week = new.week
        AND person_number = (SELECT number FROM people WHERE id = new.person_id)
        AND NOT (named OR named_by_card OR named_by_review OR misnamed_by_card
            OR misnamed_by_review OR missed_by_card OR missed_by_review OR rejected);
END;
INSERT INTO count_walk
    SELECT count(*), week, outcome, checked_by, simulated, days_enrolled,
        iif(checked_by IS NULL, person_id, walker_id)
    FROM events GROUP BY 7, 2, 3, 4, 5, 6;

-- An index of events by person would leave traces. This has fixed rows instead, and is searched
-- from end to end in a tenth of the time that the log would take.
CREATE TABLE mentions (number INTEGER PRIMARY KEY, tags TEXT NOT NULL);
INSERT INTO mentions SELECT number, tags FROM events;

CREATE TRIGGER event_logged AFTER INSERT ON events BEGIN
    INSERT INTO mentions VALUES (new.number, new.tags);
    INSERT INTO count_walk VALUES (1, new.week, new.outcome, new.checked_by, new.simulated,
        new.days_enrolled, iif(new.checked_by IS NULL, new.person_id, new.walker_id));
END;
CREATE TRIGGER event_changed AFTER UPDATE OF kind, review ON events BEGIN
    UPDATE mentions SET tags = new.tags WHERE number = new.number;
    INSERT INTO count_walk VALUES (-1, old.week, old.outcome, old.checked_by, old.simulated,
        old.days_enrolled, iif(old.checked_by IS NULL, old.person_id, old.walker_id));
    INSERT INTO count_walk VALUES (1, new.week, new.outcome, new.checked_by, new.simulated,
        new.days_enrolled, iif(new.checked_by IS NULL, new.person_id, new.walker_id));
END;
CREATE TRIGGER event_swept AFTER DELETE ON events BEGIN
    DELETE FROM mentions WHERE number = old.number;
END;
