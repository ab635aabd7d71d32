"""`ltm serve` with short waits, forked from a process that has made its imports, which take two seconds."""

import multiprocessing
import os
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["ltm.server.run", "ltm.cli.main", "ltm.agents.conversing", "ltm.models.registry"])


def start(flags, env, folder, output, log):
    process = _FORKS.Process(target=_serve, args=(flags, env, folder, output, log), daemon=True)
    process.start()
    return process


def _serve(flags, env, folder, output, log):
    from ltm.cli.main import main
    from ltm.memory_store.backends.postgres import lease
    from ltm.memory_store.messages import queue
    from ltm.server import worker

    lease.LEASE_SECONDS, queue.PAUSES_SECONDS = 3, (0.2, 0.2)
    worker.POLL_SECONDS, worker.GRACE_SECONDS = 0.2, 0.5
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for stream, path in ((1, output), (2, log)):
        os.dup2(os.open(path, os.O_WRONLY), stream)
    sys.exit(main(["serve", "--port", "0", *flags]))
