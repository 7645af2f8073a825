"""Put an uploaded file where a pipeline reads an input, and nowhere else."""

import glob
import os
import shutil
import unicodedata
from contextlib import AbstractContextManager
from datetime import date, datetime, time
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import IO

from etlx_console.data import PipelineData
from etlx_console.errors import Conflict, Refused
from etlx_plan.datasets import Dataset
from etlx_plan.urls import is_url

LARGEST_UPLOAD = 256 * 2**20
# A project's templates and settings have these endings too.
_MAYBE_SOURCE = (".json", ".txt", ".xml")
_DATA = (
    *(".csv", ".tsv", ".psv", ".tab", ".dat", ".log", ".parquet", ".jsonl", ".ndjson", ".geojson"),
    *(".xlsx", ".xlsm", ".xls", ".avro", ".zip", ".gz", ".zst", *_MAYBE_SOURCE),
)
_SETTINGS = ("dataform.json", "package.json", "package-lock.json")


def pattern_for(data: PipelineData, dataset: Dataset, day: date) -> PurePath:
    """Where an input's upload goes, from the working folder. Only its last part may be a glob."""
    files = data.files
    pattern = files.pattern_of(dataset, datetime.combine(day, time()))
    if not files.is_input(dataset):
        raise Refused("The pipeline writes this file itself.")
    if not pattern:
        raise Refused("Its path needs a variable that has no value.")
    path = PurePath(os.path.relpath(files.folder / pattern.replace("**/", ""), files.folder))
    if is_url(pattern) or ".." in path.parts:
        raise Refused("It is not in the pipeline's working folder.")
    if glob.has_magic(str(path.parent)):
        raise Refused("Its path does not say which folder to put a file in.")
    return path


def target_of(data: PipelineData, dataset: Dataset, day: date, sent_name: str) -> Path:
    """The plan names the file. Only for a glob does the sender's name count."""
    pattern = pattern_for(data, dataset, day)
    is_glob = glob.has_magic(pattern.name)
    sent_name = unicodedata.normalize("NFC", sent_name)
    name = sent_name if is_glob else pattern.name
    if not name.isprintable() or {"/", "\\"} & set(name) or not fnmatchcase(name, pattern.name):
        raise Refused(f"The pipeline reads {pattern.name}, which “{name}” does not match.")
    path = data.files.folder / pattern.parent / name
    suffix, sent_suffix = path.suffix.lower(), PurePath(sent_name).suffix.lower()
    if objection := data.files.objection(path, data.files.folder):
        raise Refused(f"{name} cannot be uploaded, because {objection}.")
    if suffix not in _DATA or name.lower() in _SETTINGS:
        raise Refused(f"{name} is not a data file, such as .csv, .parquet, .json or .xlsx.")
    if sent_suffix != suffix:
        raise Refused(f"The pipeline reads a {suffix} file, and “{sent_name}” is not one.")
    if is_glob and suffix in _MAYBE_SOURCE and data.is_project and os.path.lexists(path):
        raise Refused(f"{name} exists, and may be one of the project's sources. Rename yours.")
    return path


def store(
    data: PipelineData,
    content: IO[bytes],
    target: Path,
    between_runs: AbstractContextManager[None],
    *,
    replace: bool,
) -> None:
    """The file appears whole or not at all, and never during a run."""
    try:
        data.create_folder()
        # Not beside the target, where a run's glob could find it half written.
        (state := data.folder / ".etlx").mkdir(mode=0o700, exist_ok=True)
        with TemporaryDirectory(dir=state) as scratch:
            draft = Path(scratch, "upload")
            with draft.open("wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(file.fileno())
            if not draft.stat().st_size:
                raise Refused("The file is empty.")
            with between_runs:
                if target.exists():
                    if not replace:
                        raise Conflict(f"{target.name} exists. Tick “Replace” to overwrite it.")
                    shutil.copymode(target, draft)
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(target)
    except OSError as error:
        raise Refused(f"{target.name} cannot be stored: {error.strerror}.") from error
