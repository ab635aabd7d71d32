"""The tables of the database beside a memory file."""

# Each script brings the database to the format version that it stands under. Never edit a released one: append.
MIGRATIONS = {
    4: """
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY, at TEXT NOT NULL, origin TEXT NOT NULL, said TEXT, undoes INTEGER,
        imported_by INTEGER, author TEXT
    );
    CREATE TABLE edits (
        id INTEGER PRIMARY KEY, change_id INTEGER NOT NULL, fact_id TEXT NOT NULL, before TEXT, after TEXT,
        position INTEGER, learned_at TEXT, source TEXT, replaces TEXT, reason TEXT
    );
    CREATE INDEX edits_by_change ON edits (change_id);
    CREATE INDEX edits_by_fact ON edits (fact_id);
    CREATE INDEX edits_that_remove ON edits (id) WHERE before IS NOT NULL;
    CREATE TABLE pins (fact_id TEXT PRIMARY KEY, pinned INTEGER NOT NULL);
    CREATE TABLE state (revision BLOB NOT NULL, last_change INTEGER NOT NULL, message_revision BLOB);
    INSERT INTO state VALUES (randomblob(8), 0, randomblob(8));

    CREATE TABLE messages (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, session TEXT NOT NULL, speaker TEXT NOT NULL,
        text TEXT NOT NULL, at TEXT NOT NULL, summary TEXT, dated INTEGER NOT NULL, learned INTEGER NOT NULL,
        UNIQUE (session, id)
    );
    CREATE INDEX messages_in_order ON messages (session, number);
    CREATE INDEX messages_that_may_forget ON messages (number)
        WHERE speaker = 'user' AND length(text) < 500 AND text LIKE '%forget %';
    CREATE TABLE deleted_messages (session TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (session, id));
    CREATE TABLE titles (session TEXT PRIMARY KEY, title TEXT NOT NULL);
    CREATE TABLE partitions (session TEXT PRIMARY KEY);
    CREATE TABLE owed (session TEXT NOT NULL, id TEXT NOT NULL, author TEXT NOT NULL, PRIMARY KEY (session, id));
    CREATE TABLE summaries (session TEXT PRIMARY KEY, text TEXT NOT NULL, folded INTEGER NOT NULL, at TEXT NOT NULL);
    CREATE TABLE elsewhere (url TEXT NOT NULL, user TEXT NOT NULL, PRIMARY KEY (url, user));
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, said TEXT NOT NULL, at TEXT NOT NULL,
        asked TEXT, state TEXT NOT NULL, attempts INTEGER NOT NULL, error TEXT, outcome TEXT, due REAL NOT NULL,
        claim TEXT, after_change INTEGER
    );
    """,
    5: """
    ALTER TABLE changes ADD COLUMN sources TEXT;
    CREATE TABLE erased (
        fact_id TEXT NOT NULL, first_change INTEGER NOT NULL, last_change INTEGER NOT NULL, at TEXT NOT NULL,
        PRIMARY KEY (fact_id, first_change)
    );
    CREATE TABLE hidden (session TEXT NOT NULL, id TEXT NOT NULL, verdict TEXT NOT NULL, PRIMARY KEY (session, id));
    """,
    6: """
    ALTER TABLE edits ADD COLUMN tags TEXT;
    ALTER TABLE edits ADD COLUMN metadata TEXT;
    ALTER TABLE edits ADD COLUMN expires TEXT;
    """,
    7: """
    ALTER TABLE jobs ADD COLUMN author TEXT NOT NULL DEFAULT 'proxy';
    CREATE TABLE responses (
        id TEXT PRIMARY KEY, chain TEXT NOT NULL, previous TEXT, at REAL NOT NULL, size INTEGER NOT NULL,
        items TEXT NOT NULL, said TEXT, turn TEXT
    );
    CREATE INDEX responses_by_chain ON responses (chain, at, size);
    """,
    8: """
    ALTER TABLE changes ADD COLUMN messages INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE changes ADD COLUMN part_of INTEGER;
    ALTER TABLE messages ADD COLUMN imported_by INTEGER;
    CREATE TABLE undone_messages (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, session TEXT NOT NULL, speaker TEXT NOT NULL,
        text TEXT NOT NULL, at TEXT NOT NULL, summary TEXT, dated INTEGER NOT NULL, learned INTEGER NOT NULL,
        imported_by INTEGER NOT NULL, UNIQUE (session, id)
    );
    """,
}
VERSION = max(MIGRATIONS)
