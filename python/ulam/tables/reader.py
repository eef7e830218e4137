"""Tells a file's format by its first bytes, and reads it."""

import mmap
import os
import reprlib
from pathlib import Path

import polars as pl

from ulam.errors import InputError
from ulam.tables.delimited import read_delimited
from ulam.tables.reading import Content, Mapped, Options, Remarks, Source, TableReading
from ulam.tables.tidy import tidy

_LEAST_MAPPED_BYTES = 100_000


def read(source: Source, options: Options) -> TableReading:
    content, name = _content(source)
    remarks = Remarks()
    try:
        if content[:4] == content[-4:] == b"PAR1":
            table = _read_parquet(bytes(content))
            remarks.notes.append("It is a Parquet file, which holds its own names and types.")
        elif content[:4] in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            from ulam.tables.workbook import read_workbook

            table = tidy(*read_workbook(bytes(content), options, remarks), options, remarks)
        else:
            table = tidy(*read_delimited(content, options, remarks), options, remarks)
    except InputError as error:
        raise InputError(f"{name} cannot be read. {error}") from None
    return TableReading(table=table, **vars(remarks))


def _content(source: Source) -> tuple[Content, str]:
    if isinstance(source, str) and "\n" in source:
        raise InputError("A string is taken for a file's name. For the text of a table, give io.StringIO(text).")
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser().absolute()
        if path.stat().st_size < _LEAST_MAPPED_BYTES:
            return path.read_bytes(), path.name
        with path.open("rb") as file:
            mapped = Mapped(file.fileno(), 0, access=mmap.ACCESS_READ)
        mapped.path = str(path)
        return mapped, path.name
    content = source.read() if hasattr(source, "read") else source
    if not isinstance(content, str | bytes):
        raise InputError(f"A table is read from a path, bytes or an open file, not from {reprlib.repr(source)}.")
    return content.encode() if isinstance(content, str) else content, "The table"


def _read_parquet(content: bytes) -> pl.DataFrame:
    try:
        return pl.read_parquet(content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"It is a damaged Parquet file ({str(error).splitlines()[0]}).") from None
