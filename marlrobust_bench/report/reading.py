"""Finding records. A damaged one is named and left out."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from marlrobust_bench.errors import DamageWarning, UsageError
from marlrobust_bench.manifest import MANIFEST, VERIFICATION, Verification, read_model, record_digest
from marlrobust_bench.results import RECORD_SUFFIX, Record, read_record
from marlrobust_bench.shipped import SHIPPED_RECORDS

SELF_REPORTED, VERIFIED, SHIPPED = "self-reported", "verified", "shipped"


@dataclass
class Found:
    files: dict[Path, Record] = field(default_factory=dict)
    damaged: list[str] = field(default_factory=list)
    """What is wrong with each file that could not be read."""
    _statuses: dict[tuple[str, str, float], str] = field(default_factory=dict)

    def status(self, record: Record) -> str:
        """Empty for a record that is neither shipped nor submitted. A copy of it in a run folder has the same."""
        return self._statuses.get(_result(record), "")

    def note_statuses(self) -> None:
        folders = {file.absolute().parent.parent for file in self.files}
        verified = {folder: self._verified(folder) for folder in folders if (folder / MANIFEST).exists()}
        for file, record in self.files.items() if verified else ():
            digests = verified.get(file.absolute().parent.parent)
            if digests is not None and self.status(record) != VERIFIED:
                checked = digests.get(file.name) == record_digest(file)
                self._statuses[_result(record)] = VERIFIED if checked else SELF_REPORTED
        shipped = {folder for folder in {file.parent for file in self.files} if folder.resolve() == SHIPPED_RECORDS}
        self._statuses |= {_result(record): SHIPPED for file, record in self.files.items() if file.parent in shipped}

    def _verified(self, folder: Path) -> dict[str, str]:
        try:
            return read_model(Verification, folder / VERIFICATION).records if (folder / VERIFICATION).exists() else {}
        except UsageError as error:
            self.damaged.append(str(error))
            return {}


def _result(record: Record) -> tuple[str, str, float]:
    return record.team.sha256, record.attack, record.score


def record_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob(f"[!.]*{RECORD_SUFFIX}"))


def find_records(places: Iterable[Path]) -> Found:
    """Every record in or below these folders. A record's own file may be named too."""
    found = Found()
    for place in places:
        if not place.exists():
            raise UsageError(f"{place} does not exist; name a folder that 'mrbench run' wrote to")
        files = [place] if place.is_file() else record_files(place)
        if not files:
            raise UsageError(f"no records in {place}; 'mrbench run' writes them")
        for file in files:
            try:
                found.files[file] = read_record(file)
            except (UsageError, OSError) as error:
                found.damaged.append(str(error))
    if not found.files:
        raise UsageError(found.damaged[0])
    found.note_statuses()
    for problem in found.damaged:
        warnings.warn(f"left out: {problem}", DamageWarning, stacklevel=3)
    return found
