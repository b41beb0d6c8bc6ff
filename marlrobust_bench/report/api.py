"""`report`: the records in some folders, as one text."""

from pathlib import Path

from marlrobust_bench.errors import UsageError, unknown
from marlrobust_bench.report.formats import FORMATS
from marlrobust_bench.report.rows import find_records, make_rows
from marlrobust_bench.results import RECORD_SUFFIX


def make_report(*folders: str | Path, format: str = "table", output: str | Path | None = None) -> str:
    """The table of every record in `folders` (by default `runs`), also written to `output` if that is given."""
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if str(output).endswith((RECORD_SUFFIX, ".safetensors")):
        raise UsageError(f"{output} is named like a run's own file; choose another --output")
    text = FORMATS[format](make_rows(find_records(Path(folder).expanduser() for folder in folders or ["runs"])))
    if output is not None:
        try:
            path = Path(output).expanduser()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write to {output}: {error.strerror}; choose another --output") from None
    return text
