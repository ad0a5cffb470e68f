"""Routes that take files."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from kpstore.errors import Rejected, WriteFailed
from kpstore.importing import ImportFile
from kpstore.records import MAX_NAME
from service.jobs import ImportJob, ImportJobs

MAX_FILES = 100
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"files": {"type": "array", "items": _FILE}}, "required": ["files"]}
_BODY = {"required": True, "content": {"multipart/form-data": {"schema": _FORM}, "*/*": {"schema": _FILE}}}


def _save(source: BinaryIO, path: Path) -> None:
    with path.open("wb") as target:
        shutil.copyfileobj(source, target)


async def _receive(request: Request, folder: Path) -> list[ImportFile]:
    """Files are kept under numbers: their own names are only ever shown."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with (folder / "0").open("wb") as target:
            async for chunk in request.stream():
                target.write(chunk)
            return [ImportFile("body", folder / "0")] if target.tell() else []
    files = []
    async with request.form(max_files=MAX_FILES) as form:
        for at, (field, upload) in enumerate(form.multi_items()):
            if not isinstance(upload, UploadFile):
                raise Rejected("Each part must be a file, as with `curl -F files=@facts.csv`", field[:MAX_NAME])
            files.append(ImportFile((upload.filename or f"file {at + 1}")[:MAX_NAME], folder / str(at)))
            await run_in_threadpool(_save, upload.file, files[-1].path)
    return files


def import_routes(jobs: ImportJobs, max_upload: int) -> APIRouter:
    router = APIRouter(tags=["imports"])

    @router.post("/imports", status_code=202, max_body_size=max_upload, openapi_extra={"requestBody": _BODY})
    async def start_import(request: Request, response: Response) -> ImportJob:
        """Takes several files as a form, or one as the body. Together they make one import."""
        jobs.check_room()
        folder = TemporaryDirectory(prefix="kpserve-import-")
        try:
            if not (files := await _receive(request, Path(folder.name))):
                raise Rejected("Send at least one file", "files")
        except BaseException as error:
            folder.cleanup()
            if isinstance(error, OSError):
                raise WriteFailed(f"Cannot keep the upload in the temporary folder: {error.strerror}.") from error
            raise
        job = jobs.start(files, folder)
        response.headers["Location"] = f"/imports/{job.id}"
        return job

    @router.get("/imports/{job_id}")
    async def get_import(job_id: str) -> ImportJob:
        if not (job := jobs.get(job_id)):
            raise HTTPException(404, "There is no such import. Jobs are forgotten at a restart.")
        return job

    return router
