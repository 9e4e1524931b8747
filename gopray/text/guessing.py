"""Pronunciations for words that no dictionary has, from eSpeak NG's spelling rules."""

import logging
import re
from functools import cache
from typing import Any

from anyascii import anyascii

from gopray.phones import phone_ids
from gopray.text.notation import ENGLISH_SYMBOLS, STRESS_AND_TIES

# eSpeak would spell out another script letter by letter, and name an emoji.
LATIN_WORD = re.compile(r"[A-Za-z'\u00c0-\u024f\u1e00-\u1eff]{1,50}")
# What eSpeak writes in names such as Bach and Llanelli.
BORROWED = {"x": phone_ids(["K"]), "ɬ": phone_ids(["L"])}
SYMBOLS = ENGLISH_SYMBOLS | BORROWED
SYMBOL = re.compile("|".join(sorted(SYMBOLS, key=len, reverse=True)))


def guess(word: str) -> tuple[int, ...]:
    """Empty if the word is not in Latin letters."""
    if not LATIN_WORD.fullmatch(word):
        return ()
    # Given capitals, eSpeak takes some words for initials.
    written = " ".join(_espeak().phonemize([anyascii(word).lower()]))
    symbols = SYMBOL.findall(written.translate(STRESS_AND_TIES))
    return tuple(phone for symbol in symbols for phone in SYMBOLS[symbol])


@cache
def _espeak() -> Any:
    # Imported here because most texts need no guess.
    import espeakng_loader
    from phonemizer.backend import EspeakBackend
    from phonemizer.backend.espeak.wrapper import EspeakWrapper

    EspeakWrapper.set_library(espeakng_loader.get_library_path())
    EspeakWrapper.set_data_path(espeakng_loader.get_data_path())
    quiet = logging.Logger("espeak", logging.ERROR)
    return EspeakBackend("en-us", language_switch="remove-flags", logger=quiet)
