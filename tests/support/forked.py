"""`ltm` in a process of its own, with short waits. It is forked from one that has made the slow imports."""

import itertools
import multiprocessing
import os
import sqlite3
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["ltm.server.run", "ltm.cli.main", "ltm.agents.conversing", "psycopg"])


def start(arguments, env, folder, streams):
    """`streams` are the files for standard input, output and error."""
    process = _FORKS.Process(target=_run, args=(arguments, dict(env), folder, streams), daemon=True)
    process.start()
    return process


def _run(arguments, env, folder, streams):
    assert "huggingface_hub" not in sys.modules, "it reads its settings when it is imported"
    from ltm.cli.main import main
    from ltm.memory_store.backends.postgres import lease
    from ltm.memory_store.messages import queue
    from ltm.server import worker

    lease.LEASE_SECONDS, queue.PAUSES_SECONDS = 3, (0.2, 0.2)
    worker.POLL_SECONDS, worker.GRACE_SECONDS = 0.2, 0.5
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.stdin = open(streams[0], encoding="utf-8")  # noqa: PTH123, SIM115
    for number in (1, 2):
        os.dup2(os.open(streams[number], os.O_WRONLY), number)
    sys.exit(main(arguments))


def upgrade_and_die(home, statements):
    """Write to both databases of a folder, and die before that change to their tables. Returns the exit code."""
    process = _FORKS.Process(target=_upgrade, args=(home, statements))
    process.start()
    process.join(60)
    return process.exitcode


def _upgrade(home, statements):
    from ltm import Memory

    connect, count = sqlite3.connect, itertools.count()

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        changes = ("ALTER", "CREATE", "COMMIT", "PRAGMA user_version =")
        db.set_trace_callback(lambda sql: sql.strip().startswith(changes) and next(count) == statements and os._exit(9))
        return db

    sqlite3.connect = traced
    memory = Memory(home, "default", store="")
    memory.history()
    memory.api_tokens().create("tom", None, {"team": "read"})
