"""What a user may say about how files are read, and what the readers say back about a table."""

import io
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, StringConstraints
from pydantic_core import PydanticCustomError

from kpstore.records import MAX_NAME, Record, Relation

MAX_COLUMNS = 2000
HEADER_WITHIN = 20  # rows; spreadsheets often have a title above it
Role = Literal[
    "id",
    "label",
    "aliases",
    "description",
    "text",
    "list",
    "link",
    "links",
    "object_id",
    "link_label",
    "ignore",
    "subject",
    "relation",
    "object",
]
DateOrder = Literal["day-first", "month-first", "as-typed"]
Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME)]


def _text_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)
    except (LookupError, ValueError):
        raise PydanticCustomError("encoding", "There is no such encoding; try cp1252 or utf-16") from None
    return name


class ColumnMapping(Record):
    """Corrects how the columns of tables are understood. Names of columns ignore letter case."""

    columns: dict[Name, Role] = Field(default_factory=dict, max_length=MAX_COLUMNS)
    relations: dict[Name, Relation] = Field(default_factory=dict, max_length=MAX_COLUMNS)
    separator: Name | None = Field(None, description="Parts the values in a cell of a list.")
    dates: DateOrder | None = None
    header: int | None = Field(None, ge=1, le=HEADER_WITHIN, description="The line of the header, if in doubt.")
    sheet: Name | None = Field(None, description="The one sheet of a workbook to read.")


class ReadOptions(Record):
    identifiers: bool = Field(False, description="Also import external identifiers and media.")
    dates: DateOrder | None = Field(None, description="How to read 01/02/2024, if the file does not show it.")
    encoding: Annotated[Name, AfterValidator(_text_encoding)] = "utf-8-sig"


class ColumnReading(BaseModel):
    name: str
    role: Role
    relation: str | None = None
    example: str | None = None


class TableReading(BaseModel):
    """How a table's header was understood."""

    file: str
    line: int
    kind: Literal["entities", "triples", "unknown"]
    columns: list[ColumnReading]
