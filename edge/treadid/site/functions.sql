-- Each function is called as one statement, so no lock is ever held across the network: a door
-- that dies cannot hold up the others.

-- Withdraws a door's login, and its rights on a connection that it has open.
CREATE FUNCTION treadid.revoke_door(door name) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    given record;
BEGIN
    UPDATE treadid.doors SET revoked = true WHERE role = door;
    -- From PostgreSQL 16, a plain REVOKE takes back only what the caller granted.
    FOR given IN SELECT roleid, grantor FROM pg_auth_members WHERE pg_get_userbyid(member) = door
    LOOP
        EXECUTE format('REVOKE %I FROM %I GRANTED BY %I',
            pg_get_userbyid(given.roleid), door, pg_get_userbyid(given.grantor));
    END LOOP;
    EXECUTE format('ALTER ROLE %I NOLOGIN', door);
    NOTIFY treadid;
END $$;

CREATE FUNCTION treadid.require_door() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM treadid.doors WHERE role = session_user AND NOT revoked) THEN
        RAISE insufficient_privilege;
    END IF;
END $$;

-- Takes each fact that outranks the one in its slot. Returns the site's revision before them.
CREATE FUNCTION treadid.put_facts(
    slots bytea[], subjects text[], kinds text[], ranks bytea[], contents bytea[]
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = treadid, pg_temp AS $$
DECLARE
    base bigint;
    gone text[] := ARRAY(SELECT s FROM unnest(subjects, kinds) AS f (s, k) WHERE k = 'forgotten');
    revived name;
BEGIN
    PERFORM require_door();
    UPDATE site SET revision = revision + cardinality(slots)
    RETURNING revision - cardinality(slots) INTO base;
    IF cardinality(gone) > 0 THEN
        INSERT INTO forgotten SELECT unnest(gone) ON CONFLICT DO NOTHING;
        DELETE FROM facts WHERE subject = ANY (gone) AND kind <> 'forgotten';
        DELETE FROM events WHERE person_id = ANY (gone::uuid[]) OR claimed_id = ANY (gone::uuid[])
            OR actual_id = ANY (gone::uuid[]) OR withheld_id = ANY (gone::uuid[]);
    END IF;
    INSERT INTO facts
    SELECT slot, subject, kind, rank, content, base + place
    FROM (SELECT unnest(slots), unnest(subjects), unnest(kinds), unnest(ranks), unnest(contents),
        generate_subscripts(slots, 1)) AS sent (slot, subject, kind, rank, content, place)
    WHERE kind = 'forgotten' OR NOT EXISTS (SELECT FROM forgotten WHERE id = subject)
    ON CONFLICT (slot) DO UPDATE
    SET kind = excluded.kind, rank = excluded.rank, sealed = excluded.sealed,
        revision = excluded.revision
    WHERE facts.rank < excluded.rank;
    -- If the server was restored from an older dump, revoke again the doors that the facts name.
    FOR revived IN SELECT role FROM doors, unnest(subjects, kinds) AS f (s, k)
        WHERE k = 'revoked' AND role = s AND NOT revoked
    LOOP
        UPDATE doors SET revoked = true WHERE role = revived;
        BEGIN
            PERFORM revoke_door(revived);
        EXCEPTION WHEN insufficient_privilege OR undefined_object THEN
            NULL; -- its role is another administrator's, or was not restored; the mark above holds
        END;
    END LOOP;
    NOTIFY treadid;
    RETURN base;
END $$;

CREATE FUNCTION treadid.log_events(batch jsonb)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = treadid, pg_temp AS $$
BEGIN
    PERFORM require_door();
    -- Wait for a removal in progress, whose deletion would miss these events.
    LOCK TABLE forgotten IN SHARE MODE;
    INSERT INTO events
    SELECT id, session_user, version, time, decision, person_id, claimed_id, actual_id, review,
        score, threshold, steps, crossing, direction, reason, action, simulated, kind, panel,
        withheld_id
    FROM jsonb_populate_recordset(NULL::events, batch) AS e
    WHERE NOT EXISTS (
        SELECT FROM forgotten
        WHERE forgotten.id IN (
            e.person_id::text, e.claimed_id::text, e.actual_id::text, e.withheld_id::text))
    ON CONFLICT (id) DO UPDATE
    SET (version, decision, person_id, claimed_id, actual_id, review, score, threshold, steps,
            crossing, direction, reason, action, simulated, kind, panel, withheld_id)
        = (excluded.version, excluded.decision, excluded.person_id, excluded.claimed_id,
            excluded.actual_id, excluded.review, excluded.score, excluded.threshold, excluded.steps,
            excluded.crossing, excluded.direction, excluded.reason, excluded.action,
            excluded.simulated, excluded.kind, excluded.panel, excluded.withheld_id)
    WHERE events.door = excluded.door AND events.version < excluded.version;
END $$;

-- Counts a round of sync for the calling door, and returns its count. Also deletes some events that
-- are past the retention by both the server's clock and the door's confirmed time.
CREATE FUNCTION treadid.check_in(caught_up boolean, confirmed_at timestamptz)
RETURNS bigint LANGUAGE sql SECURITY DEFINER SET search_path = treadid, pg_temp AS $$
    SELECT require_door();
    DELETE FROM events WHERE id = ANY (ARRAY(
        SELECT id FROM events
        WHERE time < least(now(), confirmed_at) - (SELECT retention_days FROM site) * interval '1 day'
        ORDER BY time LIMIT 1000 FOR UPDATE SKIP LOCKED));
    UPDATE doors SET synced_at = CASE WHEN caught_up THEN now() ELSE synced_at END, rounds = rounds + 1
    WHERE role = session_user RETURNING rounds;
$$;

-- Called by the first door that has converted the tables of an earlier release: see upgrade.sql.
CREATE FUNCTION treadid.drop_old_tables()
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = treadid, pg_temp AS $$
BEGIN
    PERFORM require_door();
    DROP SCHEMA IF EXISTS treadid_old CASCADE;
END $$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA treadid FROM PUBLIC;
