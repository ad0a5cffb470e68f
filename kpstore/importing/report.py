"""What an import says about itself. It is filled in while the import runs."""

from collections import Counter
from typing import Literal

from pydantic import BaseModel, Field, PrivateAttr

from kpstore.formats.options import TableReading

MAX_BAD_ROWS_KEPT = 1000
MAX_NOTICES = 100
MAX_EXAMPLES = 50
SHOWN_VALUES, SHOWN_LENGTH = 5, 200


def _sendable(text: str) -> str:
    """A message may quote a file's bad bytes."""
    return text[:2000].encode(errors="replace").decode()


class RowProblem(BaseModel):
    file: str
    line: int
    message: str


class Changed(BaseModel):
    created: int = Field(0, description="Entities, as are `updated` and `deleted`.")
    updated: int = 0
    deleted: int = 0
    added: int = Field(0, description="Facts, as are `replaced` and `removed`.")
    replaced: int = 0
    removed: int = 0

    def any(self) -> bool:
        return self != Changed()

    def summary(self) -> str:
        return (
            f"Facts: {self.added:,} added, {self.replaced:,} replaced, {self.removed:,} removed. "
            f"Entities: {self.created:,} created, {self.updated:,} updated, {self.deleted:,} deleted."
        )


class Example(BaseModel):
    action: Literal["add", "replace", "remove", "delete"]
    id: str
    relation: str | None
    before: list[str]
    after: list[str]


class ImportReport(BaseModel):
    status: Literal["queued", "reading", "writing", "done", "failed"] = "queued"
    progress: float = Field(0, description="From 0 to 1.")
    dry_run: bool = False
    rows: int = Field(0, description="Records and facts read so far.")
    entities: int = Field(0, description="In the files, changed or not.")
    facts: int = 0
    changed: Changed = Field(default_factory=Changed)
    examples: list[Example] = Field(default_factory=list, description=f"Up to {MAX_EXAMPLES} of the changes.")
    tables: list[TableReading] = Field(default_factory=list, description="How each table's columns were understood.")
    bad_row_count: int = 0
    bad_rows: list[RowProblem] = Field(default_factory=list, description=f"The first {MAX_BAD_ROWS_KEPT}.")
    notices: list[str] = Field(default_factory=list)
    kept_back: int = Field(0, description="Entities left as they were, for the sake of their uploaded vectors.")
    prune_held: str | None = Field(None, description="Why nothing was pruned. `yes` overrules it.")
    error: str | None = None
    _noticed: Counter[str] = PrivateAttr(default_factory=Counter)

    @property
    def is_complete(self) -> bool:
        return self.status == "done" and not (self.bad_row_count or self.kept_back or self.prune_held)

    def fail(self, error: BaseException) -> None:
        self.error, self.status = _sendable(str(error)) or "The import was stopped.", "failed"

    def bad_row(self, file: str, line: int, message: str) -> None:
        self.bad_row_count += 1
        if len(self.bad_rows) < MAX_BAD_ROWS_KEPT:
            self.bad_rows.append(RowProblem(file=_sendable(file), line=line, message=_sendable(message)))

    def notice(self, message: str) -> None:
        """A message that repeats is counted."""
        if message not in self._noticed and len(self._noticed) >= MAX_NOTICES:
            message = "More notices are not shown"
        self._noticed[message] += 1
        at, count = list(self._noticed).index(message), self._noticed[message]
        self.notices[at : at + 1] = [_sendable(message) + f" ({count:,} times)" * (count > 1)]

    def keep_back(self, entity: str) -> None:
        self.kept_back += 1
        self.notice(f"{entity} was left as it is: its vectors were uploaded. DELETE /kp/{{qid}}/vectors releases it")

    def wants_example(self, is_loss: bool) -> bool:
        """Mere additions take at most half of the list."""
        return len(self.examples) < (MAX_EXAMPLES if is_loss else MAX_EXAMPLES // 2)

    def example(self, entity: str, relation: str | None, before: list[str], after: list[str]) -> None:
        """With no relation, the entity was deleted."""
        if self.wants_example(bool(before)):
            action = "delete" if relation is None else "replace" if before and after else "add" if after else "remove"
            before, after = ([text[:SHOWN_LENGTH] for text in texts[:SHOWN_VALUES]] for texts in (before, after))
            fields = {"action": action, "id": entity, "relation": relation, "before": before, "after": after}
            self.examples.append(Example.model_validate(fields))
