"""Which reference phones a simulation edits, and into what."""

from dataclasses import dataclass, field
from pathlib import Path

from gopray.csv_files import plain_name, read_csv
from gopray.errors import GoprayError
from gopray.phones import PHONE_IDS, without_stress

# Parikh et al. 2025. ARPAbet has no long e for their last one, so the nearest vowel stands in.
PAPER = {"DH": ["D"], "TH": ["S"], "AE": ["EH"], "EY": ["EH"]}
COLUMNS = ("from", "to")


@dataclass(frozen=True)
class Simulation:
    substitutions: dict[str, list[str]] = field(default_factory=PAPER.copy)
    # The share of the listed phones that is edited.
    rate: float = 0.5
    seed: int = 0


def read_substitutions(path: Path) -> dict[str, list[str]]:
    """A CSV table of ARPAbet phones. Several rows for one phone share its edits equally."""
    names, rows = read_csv(path, set(COLUMNS))
    headings = [plain_name(name) for name in names]
    if any(headings.count(name) != 1 for name in COLUMNS):
        found = ", ".join(names) or "none"
        raise GoprayError(f"{path} needs one column `from` and one `to`; its columns are {found}")
    substitutions: dict[str, list[str]] = {}
    for row in rows:
        cells = [row[headings.index(name)] for name in COLUMNS]
        phone, substitute = map(without_stress, cells)
        if not {phone, substitute} <= PHONE_IDS.keys() or phone == substitute:
            raise GoprayError(
                f"{path} changes {cells[0]!r} to {cells[1]!r}; give two different ARPAbet phones"
            )
        if substitute not in substitutions.setdefault(phone, []):
            substitutions[phone].append(substitute)
    if not substitutions:
        raise GoprayError(f"{path} has no rows; add one such as TH,S")
    return substitutions
