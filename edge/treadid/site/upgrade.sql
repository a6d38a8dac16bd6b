-- Fills a new schema from that of releases 0.1 and 0.2, which has been renamed `treadid_old`.
-- People, passes and records are sealed, so they stay there until the first upgraded door has
-- turned them into facts (see upgrade.py). That door then drops the old schema.

-- A site of release 0.1 lacks these.
CREATE TABLE IF NOT EXISTS treadid_old.records (kind text, id text, person_id uuid, sealed bytea);
ALTER TABLE treadid_old.passes ADD IF NOT EXISTS later_steps bytea;
ALTER TABLE treadid_old.people ADD IF NOT EXISTS lapsed boolean NOT NULL DEFAULT false;
ALTER TABLE treadid_old.events
    ADD IF NOT EXISTS kind text NOT NULL DEFAULT 'walk',
    ADD IF NOT EXISTS panel text;

-- Dropping these waits for any old door that is still writing, and makes its next call fail.
DROP FUNCTION treadid_old.apply_changes, treadid_old.log_events, treadid_old.check_in;
LOCK treadid_old.site, treadid_old.doors, treadid_old.forgotten;

INSERT INTO treadid.site
SELECT 2, id, key_fingerprint, 0, max_offline_s, retention_days FROM treadid_old.site;
INSERT INTO treadid.doors SELECT role, name, revoked, synced_at, rounds FROM treadid_old.doors;
INSERT INTO treadid.forgotten SELECT id FROM treadid_old.forgotten;
INSERT INTO treadid.events SELECT * FROM treadid_old.events;
UPDATE treadid.events SET decision = NULL WHERE kind IN ('card', 'alarm');
DROP TABLE treadid_old.events;
