"""Turns files into changes: `staging` gathers the rows, `resolving` settles them, and `planner` compares them with the
store. All rows are read first, so a file that is damaged changes nothing.
"""

from kpstore.importing.options import ImportFile, ImportFlags, ImportOptions
from kpstore.importing.report import ImportReport

__all__ = ["ImportFile", "ImportFlags", "ImportOptions", "ImportReport"]
