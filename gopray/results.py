"""A batch's tables as one nested row for each utterance, and that row as plain objects."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyarrow as pa

from gopray.columns import nest


@dataclass(frozen=True)
class Phone:
    """The fields of each class are the columns of the same names in a run's tables."""

    phone: str
    heard: str
    score: float | None
    mispronounced: bool | None
    start_s: float
    end_s: float
    gop_af: float
    gop_lpr: float
    gop_dnn: float
    gop_max_logit: float
    gop_margin: float
    gop_var_logit: float
    gop_combined: float
    gop_phone_margin: float


@dataclass(frozen=True)
class Word:
    word: str | None
    score: float | None
    accuracy_score: float | None
    stress_score: float | None
    omitted: bool
    guessed: bool
    start_s: float
    end_s: float
    phones: list[Phone]


@dataclass(frozen=True)
class Utterance:
    text: str | None
    score: float | None
    accuracy_score: float | None
    fluency_score: float | None
    prosody_score: float | None
    completeness_score: float
    mismatch: bool
    narrowband: bool
    extra_phones: int
    duration_s: float
    words: list[Word]

    @property
    def phones(self) -> list[Phone]:
        return [phone for word in self.words for phone in word.phones]


def _names(record: type[Phone | Word | Utterance]) -> list[str]:
    return [field.name for field in fields(record) if field.name not in ("words", "phones")]


def nested_words(tables: dict[str, pa.Table]) -> pa.Array:
    """For each row of `utterances`, its words, each with its phones."""
    phones, words = tables["phones"], tables["words"]
    new_word = (np.diff(phones["word_index"], prepend=-1) != 0) | (
        phones["phone_index"].to_numpy() == 0
    )
    by_word = nest(phones.select(_names(Phone)), _run_lengths(new_word))
    rows = words.select(_names(Word)).append_column("phones", by_word)
    return nest(rows, _run_lengths(words["word_index"].to_numpy() == 0))


def _run_lengths(is_first: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(is_first), append=len(is_first))


def to_utterances(tables: dict[str, pa.Table]) -> list[Utterance]:
    def word(row: dict[str, Any]) -> Word:
        phones = [Phone(**phone) for phone in row.pop("phones")]
        return Word(**row, phones=phones)

    rows = tables["utterances"].select(_names(Utterance)).to_pylist()
    own_words = zip(rows, nested_words(tables).to_pylist(), strict=True)
    return [Utterance(**row, words=list(map(word, words))) for row, words in own_words]
