"""The ways to read out numbers, money, dates and symbols, by WeTextProcessing's grammars."""

import calendar
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

MONTH_NAMES = [name.upper() for name in calendar.month_name]
MONEY = re.compile(r"([$£€])(\d[\d,]*)\.(\d\d)")
SMALL_CHANGE = {"$": ("CENT", "CENTS"), "€": ("CENT", "CENTS"), "£": ("PENNY", "PENCE")}
DECADE = re.compile(r"'?(\d*[1-9]0|\d\d00)'?S")
DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)")
ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
DIGITS = re.compile(r"\d+")
# The grammars offer readings in order of likelihood. Past these they are rarely anyone's.
CANDIDATES = 6
# They take time that grows faster than their input, which is read digit by digit from here on.
LONGEST = 30


@lru_cache(maxsize=50_000)
def read_aloud(written: str) -> tuple[str, ...]:
    """Phrases in capitals, the likeliest first. There are none if no grammar covers it."""
    readings = [*_missing_from_the_grammars(written), *_candidates(written)]
    if len(DIGITS.findall(written)) > 1 or not readings:
        # As a phone number or a score is read: group by group, or digit by digit.
        for pattern in (DIGITS, re.compile(r"\d")):
            if not re.fullmatch(r"\D*\d{1,3}(,\d{3})+\D*|\D*\d+\.\d+\D*", written) or not readings:
                readings.append(pattern.sub(lambda part: f" {_best(part[0])} ", written))
    spoken = (re.sub(r"[\s.,:/-]+", " ", reading.upper()).strip() for reading in readings)
    return tuple(dict.fromkeys(phrase for phrase in spoken if re.fullmatch("[A-Z' ]+", phrase)))


def ordinal(number: int) -> str:
    ending = {1: "st", 2: "nd", 3: "rd"}.get(number % 10 if number // 10 % 10 != 1 else 0, "th")
    return _best(f"{number}{ending}")


def _missing_from_the_grammars(written: str) -> Iterator[str]:
    if money := MONEY.fullmatch(written):
        sign, whole, cents = money[1], _best(money[1] + money[2]), int(money[3])
        change = f"{_best(str(cents))} {SMALL_CHANGE[sign][cents != 1]}"
        if not cents:
            yield whole
        elif not money[2].strip("0"):
            yield change
        else:
            yield from (f"{whole} AND {change}", f"{whole} {change}")
            yield from (f"{first} {_best(money[3])}" for first in (whole, _best(money[2])))
    elif decade := DECADE.fullmatch(written):
        yield re.sub("YS$", "IES", _best(decade[1]) + "S")
    elif date := ISO_DATE.fullmatch(written):
        yield from _dates(int(date[2]), int(date[3]), date[1])
    elif date := DATE.fullmatch(written):
        # Month first or day first: the recording says which.
        yield from _dates(int(date[1]), int(date[3]), date[4])
        yield from _dates(int(date[3]), int(date[1]), date[4])


def _dates(month: int, day: int, year: str) -> Iterator[str]:
    if 1 <= month <= 12 and 1 <= day <= 31:
        for spoken in _candidates(year)[:2]:
            yield f"{MONTH_NAMES[month]} {ordinal(day)} {spoken}"
            yield f"THE {ordinal(day)} OF {MONTH_NAMES[month]} {spoken}"


def _best(written: str) -> str:
    return (*_candidates(written), written)[0]


@lru_cache(maxsize=50_000)
def _candidates(written: str) -> tuple[str, ...]:
    if len(written) > LONGEST:
        return ()
    # The grammars know units in their usual case.
    written = re.sub("°[cf]", lambda unit: unit[0].upper(), written.lower())
    try:
        found = _normalizer().normalize_candidates(written, nbest=CANDIDATES)
        best = _normalizer().normalize(written)
    except RuntimeError:
        return ()
    # A sign left inside a reading is one that it fails to say.
    others = (other.text for other in found if re.fullmatch("[A-Za-z' ]+", other.text))
    return tuple(dict.fromkeys(text.upper() for text in (best, *others)))


@cache
def _normalizer() -> Any:
    # Imported here because its grammars take half a second to load, and many texts have no digit.
    from wetext import Normalizer

    return Normalizer(lang="en", operator="tn")
