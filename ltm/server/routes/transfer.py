"""Taking files in, and writing memory out."""

import os
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import IO, Annotated, Literal

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response
from starlette.datastructures import UploadFile

from ltm.memory import Memory
from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError, LtmError
from ltm.memory_store.transfer.export import FORMATS
from ltm.memory_store.transfer.finding import Upload
from ltm.memory_store.transfer.reading import RefusedFileError
from ltm.server import schemas
from ltm.server.dependencies import AddMemory, ReadMemory

FILES = 200
_MEDIA_TYPES = {"json": "application/json", "pipe": "text/plain", "csv": "text/csv", "markdown": "text/markdown"}
_FORM = {"type": "object", "properties": {"file": {"type": "array", "items": {"type": "string", "format": "binary"}}}}
_UPLOADS = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}
router = APIRouter(tags=["history"])


@router.get("/export", response_class=Response, responses={200: {"content": {t: {} for t in _MEDIA_TYPES.values()}}})
async def export(run: ReadMemory, format: Literal["json", "pipe", "csv", "markdown"] = "json") -> Response:
    """The whole memory, in a form that `ltm import` reads. `json` has history and conversations too."""
    exported = await run(lambda memory: memory.export(format))
    download = {"Content-Disposition": f'attachment; filename="memory{FORMATS[format]}"'}
    return Response(exported, 200, download, _MEDIA_TYPES[format])


@router.post("/import", openapi_extra=_UPLOADS)
async def import_files(
    request: Request,
    run: AddMemory,
    afterwards: BackgroundTasks,
    dry_run: bool = False,
    learn: Annotated[bool, Query(description="Also learn facts from the conversations")] = False,
    encoding: Annotated[schemas.Name | None, Query(description="Of files that are not Unicode")] = None,
    from_user: Annotated[schemas.Name | None, Query(description="Whose to take, if it holds several users'")] = None,
    saved_at: Annotated[datetime | None, Query(description="When the newest of the files was saved")] = None,
) -> schemas.ImportResult:
    """Add the facts and conversations of the files, as one change."""
    # The form is read here, after the caller's rights are checked, since it may fill the disk.
    async with request.form(max_files=FILES) as form:
        parts = [part for _, part in form.multi_items()]
        sent = [part for part in parts if isinstance(part, UploadFile)]
        if not sent or len(sent) < len(parts):
            raise InvalidInputError("Send the files as multipart/form-data, and any options in the query.")
        when = limits.checked_time(saved_at, "`saved_at`").timestamp()
        uploads = [Upload(_name(each), each.size or 0, partial(_reopened, each.file), when) for each in sent]
        work = partial(
            Memory.import_from, given=uploads, dry_run=dry_run, encoding=encoding, learn=learn, from_user=from_user
        )
        try:
            done = await run(work, slow=True)
        except RefusedFileError as error:
            raise InvalidInputError(str(error)) from None
    if done.edits and not dry_run:
        afterwards.add_task(run, _index, slow=True)
    return schemas.ImportResult.of(done)


def _index(memory: Memory) -> None:
    """So that the first search need not wait. That search will report a failure."""
    with suppress(LtmError):
        memory.index_now()


def _name(file: UploadFile) -> str:
    return files.last_part(limits.storable(file.filename or "")) or "file"


def _reopened(file: IO[bytes]) -> IO[bytes]:
    """An import reads each file several times, and closes it each time."""
    file.flush()
    again = os.fdopen(os.dup(file.fileno()), "rb")
    again.seek(0)
    return again
