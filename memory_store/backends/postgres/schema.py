"""The tables in the schema `ltm`, and bringing them up to date.

Each `all_x` table has a view `x` of one user's rows, chosen by the transaction's setting `ltm.owner`. The journal
knows only the views, so its SQL is the same as for SQLite, and none of it can reach another user's rows.
"""

from typing import Any

from psycopg import Connection, errors, sql

from ltm.memory_store.errors import StoreError

_MIGRATION_LOCK = int.from_bytes(b"ltm")
_OLDEST_PGVECTOR = (0, 7)
_OWNER = "nullif(current_setting('ltm.owner', true), '')::bigint"
_MAY_TELL = ("text", "bytea", "halfvec")
_SERIAL = "bigint GENERATED ALWAYS AS IDENTITY"


def _per_user(name: str, columns: str, key: str) -> str:
    definitions = [column.split() for column in columns.split(",")]
    # Statistics hold samples of a column's values, which erasure would not reach. Those of `owner` would
    # have the planner take every user for a small one.
    unsampled = (f"ALTER {column} SET STATISTICS 0" for column, kind, *_ in definitions if kind in _MAY_TELL)
    return f"""
        CREATE TABLE all_{name} (
            owner bigint NOT NULL DEFAULT {_OWNER} REFERENCES users ON DELETE CASCADE,
            {columns},
            PRIMARY KEY ({", ".join(filter(None, ["owner", key]))})
        );
        ALTER TABLE all_{name} ALTER owner SET STATISTICS 0, {", ".join(unsampled)};
        CREATE VIEW {name} AS SELECT {", ".join(each[0] for each in definitions)}
            FROM all_{name} WHERE owner = {_OWNER};
    """


# The format version is the number of migrations that have run. Never edit a released one, or `_per_user`: append.
MIGRATIONS = (
    f"""
    CREATE TABLE users (
        id {_SERIAL} PRIMARY KEY,
        name text NOT NULL UNIQUE,
        revision bytea NOT NULL,
        message_revision bytea NOT NULL,
        last_change bigint NOT NULL DEFAULT 0,
        fact_order text NOT NULL DEFAULT ''
    ) WITH (fillfactor = 70);
    ALTER TABLE users ALTER name SET STATISTICS 0, ALTER fact_order SET STATISTICS 0;
    CREATE VIEW state AS SELECT revision, message_revision, last_change, fact_order FROM users WHERE id = {_OWNER};
    CREATE TABLE tokens (
        id text PRIMARY KEY, user_name text NOT NULL, name text, created_at text NOT NULL, hash text NOT NULL UNIQUE
    );
    """
    + _per_user(
        "changes",
        "id bigint, at text NOT NULL, origin text NOT NULL, said text, undoes bigint, imported_by bigint, author text",
        key="id",
    )
    + _per_user(
        "edits",
        f"""id {_SERIAL}, change_id bigint NOT NULL, fact_id text NOT NULL, before text, after text, position integer,
        learned_at text, source text, replaces text, reason text""",
        key="id",
    )
    + _per_user("pins", f"fact_id text, pinned smallint NOT NULL, rowid {_SERIAL}", key="fact_id")
    + _per_user(
        "messages",
        f"""number {_SERIAL}, id text NOT NULL, session text NOT NULL, speaker text NOT NULL, text text NOT NULL,
        at text NOT NULL, summary text, dated smallint NOT NULL, learned smallint NOT NULL""",
        key="number",
    )
    + _per_user("deleted_messages", "session text, id text", key="session, id")
    + _per_user("titles", "session text, title text NOT NULL", key="session")
    + _per_user("partitions", "session text", key="session")
    + _per_user("owed", "session text, id text, author text NOT NULL", key="session, id")
    + _per_user(
        "summaries", "session text, text text NOT NULL, folded integer NOT NULL, at text NOT NULL", key="session"
    )
    + _per_user("elsewhere", 'url text, "user" text', key='url, "user"')
    + _per_user(
        "jobs",
        f"""number {_SERIAL}, id text NOT NULL, said text NOT NULL, at text NOT NULL, asked text, state text NOT NULL,
        attempts integer NOT NULL, error text, outcome text, due float8 NOT NULL, claim text, after_change bigint""",
        key="number",
    )
    + _per_user("turns", "holder text NOT NULL, until timestamptz NOT NULL", key="")
    + _per_user("typed", "lines text NOT NULL", key="")
    + _per_user("models", f"id {_SERIAL}, name text NOT NULL, fingerprint bytea NOT NULL", key="id")
    + _per_user("vectors", "model bigint, key bytea, passage smallint, vector halfvec NOT NULL", "model, key, passage")
    + """
    CREATE INDEX edits_by_change ON all_edits (owner, change_id);
    CREATE INDEX edits_by_fact ON all_edits (owner, fact_id);
    CREATE INDEX edits_that_remove ON all_edits (owner, id) WHERE before IS NOT NULL;
    CREATE UNIQUE INDEX messages_by_id ON all_messages (owner, session, id);
    CREATE INDEX messages_in_order ON all_messages (owner, session, number);
    CREATE INDEX messages_that_may_forget ON all_messages (owner, number)
        WHERE speaker = 'user' AND length(text) < 500 AND text ILIKE '%forget %';
    CREATE UNIQUE INDEX jobs_by_id ON all_jobs (owner, id);
    CREATE INDEX jobs_that_wait ON all_jobs (owner, number) WHERE state = 'waiting';
    """,
    f"""
    ALTER TABLE all_changes ADD COLUMN sources text, ALTER sources SET STATISTICS 0;
    CREATE OR REPLACE VIEW changes AS SELECT id, at, origin, said, undoes, imported_by, author, sources
        FROM all_changes WHERE owner = {_OWNER};
    """
    + _per_user(
        "erased",
        "fact_id text, first_change bigint, last_change bigint NOT NULL, at text NOT NULL",
        key="fact_id, first_change",
    )
    + _per_user("hidden", "session text, id text, verdict text NOT NULL", key="session, id"),
    f"""
    ALTER TABLE users ADD COLUMN is_space smallint NOT NULL DEFAULT 0, DROP CONSTRAINT users_name_key,
        ADD UNIQUE (name, is_space);
    ALTER TABLE tokens ADD COLUMN grants text;
    ALTER TABLE all_edits ADD COLUMN tags text, ADD COLUMN metadata text, ADD COLUMN expires text,
        ALTER tags SET STATISTICS 0, ALTER metadata SET STATISTICS 0, ALTER expires SET STATISTICS 0;
    CREATE OR REPLACE VIEW edits AS
        SELECT id, change_id, fact_id, before, after, position, learned_at, source, replaces, reason, tags, metadata,
            expires
        FROM all_edits WHERE owner = {_OWNER};
    """,
    f"""
    ALTER TABLE all_jobs ADD COLUMN author text NOT NULL DEFAULT 'proxy', ALTER author SET STATISTICS 0;
    CREATE OR REPLACE VIEW jobs AS
        SELECT number, id, said, at, asked, state, attempts, error, outcome, due, claim, after_change, author
        FROM all_jobs WHERE owner = {_OWNER};
    """
    + _per_user(
        "responses",
        """id text, chain text NOT NULL, previous text, at float8 NOT NULL, size integer NOT NULL, items text NOT NULL,
        said text, turn text""",
        key="id",
    )
    + "CREATE INDEX responses_by_chain ON all_responses (owner, chain);",
    f"""
    ALTER TABLE all_changes ADD COLUMN messages bigint NOT NULL DEFAULT 0, ADD COLUMN part_of bigint;
    CREATE OR REPLACE VIEW changes AS
        SELECT id, at, origin, said, undoes, imported_by, author, sources, messages, part_of
        FROM all_changes WHERE owner = {_OWNER};
    ALTER TABLE all_messages ADD COLUMN imported_by bigint;
    CREATE OR REPLACE VIEW messages AS
        SELECT number, id, session, speaker, text, at, summary, dated, learned, imported_by
        FROM all_messages WHERE owner = {_OWNER};
    """
    + _per_user(
        "undone_messages",
        f"""number {_SERIAL}, id text NOT NULL, session text NOT NULL, speaker text NOT NULL, text text NOT NULL,
        at text NOT NULL, summary text, dated smallint NOT NULL, learned smallint NOT NULL,
        imported_by bigint NOT NULL""",
        key="number",
    )
    + "CREATE UNIQUE INDEX undone_messages_by_id ON all_undone_messages (owner, session, id);",
)


def bring_up_to_date(db: Connection[Any]) -> None:
    """All migrations are one transaction, under a lock, so servers that start together take turns."""
    if is_up_to_date(db):
        return
    if db.info.parameter_status("server_encoding") != "UTF8":
        raise StoreError("Its encoding is not UTF8. Make one that is: createdb --encoding UTF8 --template template0")
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        db.execute(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        version = _version(db)
        db.execute(sql.SQL("SET LOCAL search_path = ltm, {}").format(sql.Identifier(_schema_of_pgvector(db))))
        if version == 0:
            if not db.execute("SELECT FROM pg_namespace WHERE nspname = 'ltm'").rowcount:
                db.execute("CREATE SCHEMA ltm")  # IF NOT EXISTS would need the right to create one, even if it does
            db.execute("CREATE TABLE ltm.migrations (number integer PRIMARY KEY, at timestamptz DEFAULT now())")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            db.execute(f"{script} INSERT INTO migrations VALUES ({number})")


def is_up_to_date(db: Connection[Any]) -> bool:
    return _version(db) == len(MIGRATIONS)


def _version(db: Connection[Any]) -> int:
    if not db.execute("SELECT FROM pg_tables WHERE schemaname = 'ltm' AND tablename = 'migrations'").rowcount:
        return 0
    return require_known(db.execute("SELECT FROM ltm.migrations").rowcount)


def require_known(version: int) -> int:
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The database has format version {version}, from a newer ltm; this one reads up to {len(MIGRATIONS)}. "
            "Upgrade ltm."
        )
    return version


def _schema_of_pgvector(db: Connection[Any]) -> str:
    # Azure refuses CREATE EXTENSION to all but an administrator, also with IF NOT EXISTS.
    if not db.execute("SELECT FROM pg_extension WHERE extname = 'vector'").rowcount:
        _create_pgvector(db)
    query = "SELECT nspname, extversion FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace"
    [(schema, version)] = db.execute(f"{query} WHERE extname = 'vector'")
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_PGVECTOR:
        raise StoreError(f"It has pgvector {version}. Install 0.7 or later, and run: ALTER EXTENSION vector UPDATE")
    return str(schema)


def _create_pgvector(db: Connection[Any]) -> None:
    if not db.execute("SELECT FROM pg_available_extensions WHERE name = 'vector'").rowcount:
        raise StoreError("The extension pgvector is not installed on that server. Install version 0.7 or later.")
    try:
        db.execute("CREATE EXTENSION vector")
    except (errors.InsufficientPrivilege, errors.FeatureNotSupported):
        raise StoreError(
            "The extension pgvector is missing from that database. Have a superuser run there: CREATE EXTENSION vector"
            ". On Azure, first add vector to the server parameter azure.extensions."
        ) from None
