"""A real `ltm serve` for a benchmark, and a client that takes little of the machine."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ADMIN = "a-token-for-the-benchmark"


class Served:
    def __init__(self, *flags: str) -> None:
        command = [sys.executable, "-m", "ltm", "serve", "--port", "0", "--rate-limit", "1000000", *flags]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | {"LTM_TOKEN": ADMIN}, text=True
        )
        assert self.process.stdout
        self.port = int(re.findall(r":(\d+)/", self.process.stdout.readline())[0])

    def peak_megabytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait()


class Client:
    """One kept-alive connection."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, method: str, path: str, body: object = None, token: str = ADMIN) -> tuple[int, Any]:
        """The status is 0 if the server could not be reached, or hung up."""
        data = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(data)}"
        try:
            reader, writer = self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
            writer.write(f"{head}\r\n\r\n".encode() + data)
            answer = await reader.readuntil(b"\r\n\r\n")
            if length := re.search(rb"content-length: (\d+)", answer):
                return int(answer[9:12]), json.loads(await reader.readexactly(int(length[1])))
            return int(answer[9:12]), await reader.readuntil(b"0\r\n\r\n")
        except (OSError, asyncio.IncompleteReadError):
            self._streams = None
            return 0, None
