"""The phone inventory. A phone's id is its column in a model's logits."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

PHONES = (
    *("AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY"),
    *("F", "G", "HH", "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY"),
    *("P", "R", "S", "SH", "T", "TH", "UH", "UW", "V", "W", "Y", "Z", "ZH"),
)
VOWELS = tuple(phone for phone in PHONES if phone[0] in "AEIOU")
BLANK = 0
PHONE_IDS = {phone: index for index, phone in enumerate(PHONES, start=1)}
# Multilingual models have one more column, for all their sounds that English lacks.
FOREIGN = len(PHONES) + 1
# The ids from here on are such a model's own tokens, for rows whose phones are given in IPA.
FIRST_TOKEN = FOREIGN + 1
# As a `heard` phone, the blank is a deletion.
SYMBOLS = ("-", *PHONES, "?")
# The HMM's states are silence, and for phone id p the three from 3p - 2 to 3p.
SILENCE, STATES_PER_PHONE = 0, 3
STATE_COUNT = 1 + STATES_PER_PHONE * len(PHONES)


@dataclass(frozen=True)
class Inventory:
    """The phones that one model can score."""

    # The column that stands for each English phone, which two may share.
    english_classes: np.ndarray = field(default_factory=lambda: np.arange(FOREIGN))
    tokens: tuple[str, ...] = ()
    # In nats: how much likelier than the reference phone another must be, to be `heard`.
    heard_margin: float = 0.0

    @property
    def symbols(self) -> tuple[str, ...]:
        return SYMBOLS + self.tokens

    def classes(self, ids: np.ndarray) -> np.ndarray:
        """The ids' columns: in the English logits, or for tokens in the model's own."""
        return np.where(ids < FOREIGN, self.english_classes[ids % FOREIGN], ids - FOREIGN)

    def heard_ids(self, heard: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """Columns to ids. A column that two phones share is the reference phone."""
        is_token = (ids >= FIRST_TOKEN) & (heard != BLANK)
        return np.where(heard == self.classes(ids), ids, heard + FOREIGN * is_token)


def without_stress(symbol: str) -> str:
    return symbol.upper().rstrip("012")


def phone_ids(symbols: Iterable[str]) -> tuple[int, ...]:
    return tuple(PHONE_IDS[without_stress(symbol)] for symbol in symbols)
