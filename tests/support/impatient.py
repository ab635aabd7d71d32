"""The `ltm` command with short waits, for the servers that tests start."""

import sys

from ltm.cli.main import main
from ltm.memory_store.backends.postgres import lease
from ltm.memory_store.messages import queue
from ltm.server import worker

lease.LEASE_SECONDS = 3
queue.PAUSES_SECONDS = (0.2, 0.2)
worker.POLL_SECONDS, worker.GRACE_SECONDS = 0.2, 0.5
sys.exit(main())
