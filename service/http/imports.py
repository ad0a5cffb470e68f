"""Routes that take files."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from starlette.datastructures import UploadFile

from kpstore.errors import Rejected, WriteFailed
from kpstore.importing import ImportFile, ImportFlags, ImportOptions
from kpstore.importing.options import parse_ids, parse_mapping
from kpstore.records import MAX_NAME
from service.jobs import ImportJob, ImportJobs, Upload

MAX_FILES = 100
MAX_OPTION_BYTES = 16 * 1024**2
_FILE = {"type": "string", "format": "binary"}
_PARTS = {
    "files": {"type": "array", "items": _FILE},
    "mapping": {"type": "string", "description": 'JSON, such as `{"columns": {"Supplier": "link"}}`.'},
    "ids": {"type": "string", "description": "Only these entities: one on each line, or parted by commas."},
}
_FORM = {"type": "object", "properties": _PARTS, "required": ["files"]}
_BODY = {"required": True, "content": {"multipart/form-data": {"schema": _FORM}, "*/*": {"schema": _FILE}}}


class ImportQuery(ImportFlags):
    wait: bool = Field(False, description="Run it at once, and reply with 200 when it has ended. For small files.")


def _save(source: BinaryIO, path: Path) -> None:
    with path.open("wb") as target:
        shutil.copyfileobj(source, target)


async def _option(field: str, part: UploadFile | str) -> Any:
    if isinstance(part, UploadFile) and (part.size or 0) > MAX_OPTION_BYTES:
        raise Rejected(f"It is larger than {MAX_OPTION_BYTES >> 20} MiB", field)
    text = part if isinstance(part, str) else (await part.read()).decode("utf-8-sig", errors="replace")
    if not text.strip():  # as a form sends a field that was left blank
        return None
    return parse_mapping(text, field) if field == "mapping" else parse_ids(text)


async def _receive(request: Request, folder: Path) -> tuple[list[ImportFile], dict[str, Any]]:
    """-> the files, and the options among the parts. Files are kept under numbers: their names are only shown."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with (folder / "0").open("wb") as target:
            async for chunk in request.stream():
                target.write(chunk)
            return [ImportFile("body", folder / "0")] if target.tell() else [], {}
    files, options = [], {}
    async with request.form(max_files=MAX_FILES + 2) as form:
        for at, (field, part) in enumerate(form.multi_items()):
            if field in ("mapping", "ids"):
                options[field] = await _option(field, part)
            elif isinstance(part, UploadFile):
                files.append(ImportFile((part.filename or f"file {at + 1}")[:MAX_NAME], folder / str(at)))
                await run_in_threadpool(_save, part.file, files[-1].path)
            else:
                raise Rejected("Each part must be a file, as with `curl -F files=@facts.csv`", field[:MAX_NAME])
    return files, {field: value for field, value in options.items() if value is not None}


def import_routes(jobs: ImportJobs, max_upload: int) -> APIRouter:
    router = APIRouter(tags=["imports"])

    @router.post(
        "/imports",
        status_code=202,
        responses={200: {"model": ImportJob}},
        max_body_size=max_upload,
        openapi_extra={"requestBody": _BODY},
    )
    async def start_import(request: Request, response: Response, query: Annotated[ImportQuery, Query()]) -> ImportJob:
        """Takes several files as a form, or one as the body. Together they make one import."""
        if not query.wait:
            jobs.check_room()
        folder = TemporaryDirectory(prefix="kpserve-import-")
        try:
            files, options = await _receive(request, Path(folder.name))
            if not 0 < len(files) <= MAX_FILES:
                raise Rejected(f"Send at least one file, and at most {MAX_FILES}", "files")
        except BaseException as error:
            folder.cleanup()
            if isinstance(error, OSError):
                raise WriteFailed(f"Cannot keep the upload in the temporary folder: {error.strerror}.") from error
            raise
        upload = Upload(files, ImportOptions(**query.model_dump(exclude={"wait"}), **options), folder)
        if query.wait:
            response.status_code = 200
            return await run_in_threadpool(jobs.run_now, upload)
        job = jobs.start(upload)
        response.headers["Location"] = f"/imports/{job.id}"
        return job

    @router.get("/imports/{job_id}")
    async def get_import(job_id: str) -> ImportJob:
        """The id `latest` gives the newest job."""
        if not (job := jobs.get(job_id)):
            raise HTTPException(404, "There is no such import. Jobs are forgotten at a restart.")
        return job

    return router
