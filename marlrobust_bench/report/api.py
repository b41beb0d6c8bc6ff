"""`report`: the records in some folders, as one text and as figures."""

from collections.abc import Callable
from pathlib import Path

from marlrobust_bench.errors import UsageError, unknown
from marlrobust_bench.manifest import MANIFEST, VERIFICATION
from marlrobust_bench.report.formats import FORMATS, SUFFIXES
from marlrobust_bench.report.reading import find_records, record_files
from marlrobust_bench.report.tables import Report
from marlrobust_bench.results import RECORD_SUFFIX
from marlrobust_bench.shipped import SHIPPED_RECORDS


def make_report(
    *folders: str | Path,
    format: str | None = None,
    output: str | Path | None = None,
    leaderboards: bool = False,
    against: str = "none",
    figures: str | Path | None = None,
    tensorboard: str | Path | None = None,
    wrote: Callable[[Path], None] = lambda path: None,
) -> str:
    """The boards of every record in `folders`, also written to `output` if that is given.

    By default that is `runs`, or the shipped leaderboards if it has no records. `leaderboards` adds those in any case.
    The options are those of `mrbench report`. A record that cannot be read is left out, with a `DamageWarning`.
    """
    format = format or SUFFIXES.get(Path(output or "").suffix.lower(), "table")
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if str(output).endswith((RECORD_SUFFIX, ".safetensors", MANIFEST, VERIFICATION)):
        raise UsageError(f"{output} is named like a run's own file; choose another --output")
    if Path(output or "").suffix.lower() in (".pdf", ".png"):
        raise UsageError(f"a report is text, and {output} is named like a picture; use --figures DIR, or a .tex file")
    places = [Path(folder).expanduser() for folder in folders or ["runs"] * bool(record_files(Path("runs")))]
    found = find_records([*places, *[SHIPPED_RECORDS] * (leaderboards or not places)])
    defenses = {record.defense for record in found.files.values()}
    if against != "none" and Path(against).name not in defenses:
        raise unknown("defense to compare with", against, sorted(defenses))
    report = Report.of(found.files.values(), Path(against).name, found.status, found.damaged)
    text = FORMATS[format](report)

    def write_text(path: Path) -> list[Path]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return [path]

    def draw(folder: Path) -> list[Path]:
        from marlrobust_bench.report.plots import draw_figures

        return draw_figures(report.boards, folder)

    def log(folder: Path) -> list[Path]:
        from marlrobust_bench.report.tensorboard import write_events

        return write_events(report.boards, folder)

    for option, place, write in (
        ("output", output, write_text),
        ("figures", figures, draw),
        ("tensorboard", tensorboard, log),
    ):
        try:
            paths = [] if place is None else write(Path(place).expanduser())
        except OSError as error:
            raise UsageError(f"cannot write to {place}: {error.strerror}; choose another --{option}") from None
        for path in paths:
            wrote(path)
    return text
