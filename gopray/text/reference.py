"""What the speaker should have said: the words, and the ways to say each."""

from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any

from gopray.errors import Reason, Reject
from gopray.phones import BLANK
from gopray.text.lexicon import Lexicon, Pronunciations, pronounce
from gopray.text.matching import match_places
from gopray.text.notation import WORD_SEPARATOR, english_id, parse_phones
from gopray.text.readings import Readings, read_text_aloud
from gopray.text.spelling import parse_number, plain_words

# A word cannot be cut, so this bounds the memory that aligning one takes.
LONGEST_WORD = 500
# An hour of the fastest speech has fewer.
MOST_CHARACTERS = 200_000


@dataclass(frozen=True)
class Word:
    text: str | None
    pronunciations: Pronunciations
    guessed: bool = False
    # The ratings of the word, and of each phone of its one pronunciation.
    labels: dict[str, Any] = field(default_factory=dict)
    phone_labels: list[dict[str, Any]] | None = None


# One piece of the text, such as "2014", and the words of each way to read it.
Slot = list[list[Word]]


@dataclass(frozen=True)
class Pronouncer:
    lexicon: Lexicon = field(default_factory=dict)
    # A multilingual model's own sounds.
    tokens: tuple[str, ...] = ()

    def reference(
        self,
        text: str | None,
        phones: str | None = None,
        phone_scores: str | None = None,
        labelled: list[dict[str, Any]] | None = None,
    ) -> list[Slot]:
        """From the source's labelled words, else from its phones, else from its text."""
        if max(len(text or ""), len(phones or "") // 3) > MOST_CHARACTERS:
            raise Reject(Reason.TOO_LONG, "the text is longer than an hour's reading; cut it")
        if labelled:
            words = [self._labelled(word or {}) for word in labelled]
        elif groups := parse_phones(phones or "", self.tokens):
            words = self._with_phones(text or "", groups)
            words = _with_ratings(words, phone_scores) if phone_scores else words
        elif phone_scores:
            raise Reject(Reason.BAD_LABELS, "the row has phone_scores; give the phones they rate")
        else:
            return self._from_text(text or "")
        if max(len(word.pronunciations[0]) for word in words) > LONGEST_WORD:
            raise Reject(
                Reason.PHONES_MISMATCH,
                f"over {LONGEST_WORD} phones stand as one word; put {WORD_SEPARATOR} between words",
            )
        return [[[word]] for word in words]

    def _from_text(self, text: str) -> list[Slot]:
        slots = [
            [[self._word(word) for word in words] for words in readings]
            for readings in read_text_aloud(text, self.lexicon)
        ]
        if not slots:
            raise Reject(
                Reason.EMPTY_TEXT, "the text has no words; give the sentence that was read"
            )
        words = (word for slot in slots for word in slot[0])
        if unknown := [str(word.text)[:40] for word in words if not word.pronunciations]:
            raise Reject(
                Reason.UNKNOWN_WORD,
                f"cannot read {', '.join(unknown[:5])} as English; "
                "give this row's phones, or add it to a --lexicon",
            )
        return slots

    def _word(self, text: str) -> Word:
        # "U." is a letter's name.
        return Word(text.removesuffix("."), *pronounce(text, self.lexicon))

    def _labelled(self, word: dict[str, Any]) -> Word:
        text, labels = word.get("word"), word.get("phones") or []
        written = f" {WORD_SEPARATOR} ".join(label["phone"] or "" for label in labels)
        groups = parse_phones(written, self.tokens)
        if not labels or len(groups) != len(labels):
            raise Reject(Reason.BAD_LABELS, f"the word {text!r} lacks phones; give them")
        _check_ratings([label.get("human_score") for label in labels])
        # A symbol for two phones, such as əl, has their outer boundaries only.
        phone_labels = [
            label
            | ({"human_start_s": None} if place else {})
            | ({"human_end_s": None} if place + 1 < len(group) else {})
            for label, group in zip(labels, groups, strict=True)
            for place in range(len(group))
        ]
        return Word(text, (sum(groups, ()),), labels=word, phone_labels=phone_labels)

    def _with_phones(self, text: str, groups: list[tuple[int, ...]]) -> list[Word]:
        words = plain_words(text)
        if not words:
            return [Word(None, (group,)) for group in groups]
        # Any language's words, if the phones are grouped as they are; else English as it is read.
        if len(words) != len(groups):
            words = _likeliest(read_text_aloud(text, self.lexicon))
        if len(groups) == 1 < len(words):
            groups = self._divide(groups[0], words)
        if len(groups) != len(words) or not all(groups):
            raise Reject(
                Reason.PHONES_MISMATCH,
                f"the phones do not cover the text's {len(words)} words; give phones for every "
                f"word, with {WORD_SEPARATOR} between words",
            )
        return [Word(word, (group,)) for word, group in zip(words, groups, strict=True)]

    def _divide(self, phones: tuple[int, ...], words: list[str]) -> list[tuple[int, ...]]:
        """Cut a row of phones into words, where it best matches the dictionary's phones."""
        # A word in another script stands as one unmatchable phone for each letter.
        expected = [
            (pronounce(word, self.lexicon).pronunciations or [(BLANK,) * len(word)])[0]
            for word in words
        ]
        known = [phone for word in expected for phone in word]
        places = match_places(known, [english_id(phone, self.tokens) for phone in phones])[0]
        starts = [places[start] for start in accumulate(map(len, expected[:-1]))]
        return [phones[start:end] for start, end in pairwise([0, *starts, len(phones)])]


def _with_ratings(words: list[Word], written: str) -> list[Word]:
    cells = written.replace(WORD_SEPARATOR, " ").split()
    ratings = [parse_number(cell, Reason.BAD_LABELS) for cell in cells]
    bounds = [0, *accumulate(len(word.pronunciations[0]) for word in words)]
    if len(ratings) != bounds[-1]:
        raise Reject(
            Reason.BAD_LABELS, f"{bounds[-1]} phones have {len(ratings)} ratings; give one each"
        )
    _check_ratings(ratings)
    return [
        replace(word, phone_labels=[{"human_score": rating} for rating in ratings[start:end]])
        for word, (start, end) in zip(words, pairwise(bounds), strict=True)
    ]


def _check_ratings(ratings: list[float | None]) -> None:
    if wrong := [rating for rating in ratings if rating is not None and not 0 <= rating <= 2]:
        raise Reject(Reason.BAD_LABELS, f"rate phones from 0 to 2, not {wrong[0]:g}")


def _likeliest(pieces: list[Readings]) -> list[str]:
    return [word for readings in pieces for word in readings[0]]
