"""The longer statements of the SQLite store. The tables are in schema.sql."""

FROM_FORMAT_1 = """
DROP INDEX letters_thread; ALTER TABLE letters RENAME TO inbox; ALTER TABLE inbox DROP COLUMN not_before;
"""

COPY_THREAD = """
INSERT INTO threads (name, alias, unfinished, pinned, touched, due)
SELECT ?2, alias, unfinished, pinned, touched, iif(due IS NULL, NULL, ?3) FROM threads WHERE name = ?1
ON CONFLICT DO UPDATE SET alias = excluded.alias, unfinished = excluded.unfinished, pinned = excluded.pinned,
    due = coalesce(due, excluded.due)
"""

USED_KEYS = (
    "SELECT json_group_array(key) FROM keys WHERE key IN (SELECT value FROM json_each(?)) AND until > ?"
)

ADD_ITEMS = """
INSERT INTO inbox (received, thread, body, key)
SELECT ?1, coalesce((SELECT alias FROM threads WHERE name = column1), column1), column2, column3
FROM (VALUES {})
"""

NEWEST = "(SELECT thread, received, key FROM inbox ORDER BY id DESC LIMIT ?1)"

USE_KEYS = f"INSERT OR REPLACE INTO keys SELECT key, received + ?2 FROM {NEWEST} WHERE key IS NOT NULL"

# A thread that is held is scheduled when it is released.
SOONER = """
ON CONFLICT DO UPDATE SET due = excluded.due WHERE token IS NULL AND (due IS NULL OR due > excluded.due)
"""

SCHEDULE = f"""
INSERT INTO threads (name, touched, due) SELECT thread, received, received FROM {NEWEST} WHERE true {SOONER}
"""

NEXT_THREAD = """
SELECT thread FROM (
    SELECT served,
        (SELECT name FROM threads WHERE repository = r.name AND due <= ?1 ORDER BY due LIMIT 1) AS thread,
        (SELECT count(*) FROM threads INDEXED BY threads_held
            WHERE repository = r.name AND token IS NOT NULL AND due > ?1) AS held
    FROM repositories AS r
) WHERE thread IS NOT NULL AND NOT (?2 AND held) ORDER BY held, served LIMIT 1
"""

BACKLOG = """
SELECT (SELECT count(*) FROM inbox),
    (SELECT count(*) FROM threads INDEXED BY threads_due WHERE repository IS NOT NULL AND due <= ?1),
    (SELECT count(*) FROM threads INDEXED BY threads_held
        WHERE repository IS NOT NULL AND token IS NOT NULL AND due > ?1)
"""

# One look into the index for each repository, where DISTINCT would read every row.
LISTED_REPOSITORIES = """
WITH RECURSIVE listed (name) AS (
    SELECT min(repository) FROM run_rows
    UNION ALL
    SELECT (SELECT min(repository) FROM run_rows WHERE repository > name) FROM listed WHERE name IS NOT NULL
) SELECT name FROM listed WHERE name IS NOT NULL
"""

IDLE_THREADS = """
SELECT name FROM threads AS t
WHERE touched < ?1 AND NOT pinned AND NOT unfinished AND (token IS NULL OR due <= ?2)
    AND NOT EXISTS (SELECT 1 FROM inbox WHERE thread = t.name)
    AND NOT EXISTS (SELECT 1 FROM threads WHERE name = t.alias)
LIMIT 20
"""
