-- Doors read these tables and write only through the functions in functions.sql.
-- The server never has the site key, which facts are sealed with.
CREATE SCHEMA treadid;

CREATE TABLE treadid.site (
    schema_version integer NOT NULL,
    id uuid NOT NULL,
    key_fingerprint bytea NOT NULL,
    -- Every fact takes the next number under this row's lock, so facts commit in
    -- the order of their numbers, and a door need only remember the last that it saw.
    revision bigint NOT NULL DEFAULT 0,
    max_offline_s double precision NOT NULL DEFAULT 86400,
    retention_days double precision NOT NULL DEFAULT 90
);

CREATE TABLE treadid.doors (
    role name PRIMARY KEY,
    name text NOT NULL,
    revoked boolean NOT NULL DEFAULT false,
    synced_at timestamptz,
    rounds bigint NOT NULL DEFAULT 0 -- if the door has counted more, the server was restored
);
CREATE UNIQUE INDEX ON treadid.doors (name) WHERE NOT revoked;

-- The server keeps the fact of the highest rank in each slot, as every door does.
CREATE TABLE treadid.facts (
    slot bytea PRIMARY KEY,
    subject text NOT NULL, -- a UUID, or a door's role
    kind text NOT NULL CHECK (kind IN ('decision', 'pass', 'forgotten', 'revoked')),
    rank bytea NOT NULL,
    sealed bytea NOT NULL,
    revision bigint NOT NULL
);
CREATE INDEX ON treadid.facts (subject);
CREATE INDEX ON treadid.facts (revision);
ALTER TABLE treadid.facts ALTER sealed SET STORAGE EXTERNAL; -- ciphertext does not compress

CREATE TABLE treadid.forgotten (id text PRIMARY KEY);

CREATE TABLE treadid.events (
    id uuid PRIMARY KEY,
    door name NOT NULL REFERENCES treadid.doors,
    version integer NOT NULL,
    time timestamptz NOT NULL,
    decision text,
    person_id uuid,
    claimed_id uuid,
    actual_id uuid,
    review text,
    score double precision,
    threshold double precision,
    steps integer NOT NULL,
    crossing bigint NOT NULL,
    direction text,
    reason text,
    action text,
    simulated boolean NOT NULL,
    kind text NOT NULL,
    panel text,
    withheld_id uuid
);
CREATE INDEX ON treadid.events (time);
CREATE INDEX ON treadid.events (person_id) WHERE person_id IS NOT NULL;
CREATE INDEX ON treadid.events (claimed_id) WHERE claimed_id IS NOT NULL;
CREATE INDEX ON treadid.events (actual_id) WHERE actual_id IS NOT NULL;
CREATE INDEX ON treadid.events (withheld_id) WHERE withheld_id IS NOT NULL;
