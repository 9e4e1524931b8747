"""Phones as people and models write them: ARPAbet, TIMIT's extension of it, and IPA."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache

from gopray.errors import Reason, Reject
from gopray.phones import FIRST_TOKEN, PHONES, phone_ids, without_stress

Symbols = Mapping[str, tuple[int, ...]]

# The symbols that eSpeak writes for American and British English, and their plain allophones.
# Other languages' near neighbours (a, e, eː, o, a trilled r) stay foreign: they are accents.
IPA = {
    "AA": "ɑ ɑː ɒ",
    "AE": "æ æː",
    "AH": "ʌ ə ɐ",
    "AO": "ɔ ɔː oː",
    "AW": "aʊ",
    "AY": "aɪ",
    "EH": "ɛ",
    "ER": "ɚ ɝ ɜ ɜː ɜ˞",
    "EY": "eɪ",
    "IH": "ɪ ᵻ",
    "IY": "i iː",
    "OW": "oʊ əʊ",
    "OY": "ɔɪ oɪ",
    "UH": "ʊ",
    "UW": "u uː",
    "B": "b",
    "CH": "tʃ ʧ tʃʰ",
    "D": "d",
    "DH": "ð",
    "F": "f",
    "G": "ɡ g",
    "HH": "h",
    "JH": "dʒ ʤ",
    "K": "k kʰ kh",
    "L": "l ɫ",
    "M": "m",
    "N": "n",
    "NG": "ŋ",
    "P": "p pʰ ph",
    "R": "ɹ ɻ",
    "S": "s",
    "SH": "ʃ",
    # eSpeak writes the t of "water" as a flap, and of "button" as a glottal stop.
    "T": "t tʰ th ɾ ʔ",
    "TH": "θ",
    "V": "v",
    "W": "w",
    "Y": "j",
    "Z": "z",
    "ZH": "ʒ",
    # One token for two phones.
    "AA R": "ɑːɹ",
    "AH L": "əl l̩",
    "AH M": "m̩",
    "AH N": "n̩",
    "AO R": "ɔːɹ oːɹ",
    "AY AH": "aɪə",
    "AY ER": "aɪɚ",
    "EH R": "ɛɹ eə",
    "IH R": "ɪɹ",
    "IY AH": "iə",
    "UH R": "ʊɹ ʊə",
    "Y UW": "ju",
}
# Broad transcriptions use these only where the narrow symbol is not in the vocabulary.
BROAD_IPA = {"R": "r", "AA": "a", "EY": "e", "OW": "o"}
# Dictionaries write the vowel of "bed" as e, where a multilingual model means another sound.
DICTIONARY_IPA = {"EH": "e ɛː", "AA": "aː", "EY": "eː", "ER": "ɝː əː", "IH": "ɨ ɪː", "AE": "a"}
# TIMIT's additions to ARPAbet. Its closures and glottal stop belong to no phone.
TIMIT = {
    "AH": "AX AX-H",
    "ER": "AXR",
    "HH": "HV",
    "IH": "IX",
    "N": "NX",
    "NG": "ENG",
    "T": "DX",
    "UW": "UX",
    "AH L": "EL",
    "AH M": "EM",
    "AH N": "EN",
    "": "BCL DCL GCL KCL PCL TCL Q",
}
STRESS_AND_TIES = str.maketrans("", "", "ˈˌ\u0361\u035c\u200d")
NO_PHONE = re.compile(r"[/\[\].‿]")
WORD_SEPARATOR = "|"


def by_symbol(table: Mapping[str, str]) -> dict[str, tuple[int, ...]]:
    return {
        symbol: phone_ids(phones.split())
        for phones, symbols in table.items()
        for symbol in symbols.split()
    }


ARPABET_SYMBOLS = by_symbol({phone: phone for phone in PHONES}) | by_symbol(TIMIT)
ENGLISH_SYMBOLS = by_symbol(IPA) | by_symbol(BROAD_IPA) | by_symbol(DICTIONARY_IPA)


def parse_phones(written: str, tokens: tuple[str, ...] = ()) -> list[tuple[int, ...]]:
    """The phone ids of each word that the writing sets apart, or of all its phones together.

    IPA is read as English, unless a multilingual model's `tokens` are given.
    """
    groups = [group.split() for group in written.split(WORD_SEPARATOR)]
    if not _is_ipa([symbol for group in groups for symbol in group]):
        return [ids for group in groups if (ids := arpabet_ids(group))]
    symbols = _token_symbols(tokens) if tokens else ENGLISH_SYMBOLS
    pieces = [[_split_ipa(piece, symbols) for piece in group] for group in groups]
    # As in "ðə kæt", where the spaces divide words and not phones.
    if len(pieces) == 1 and 2 * sum(len(piece) > 1 for piece in pieces[0]) >= len(pieces[0]):
        pieces = [[piece] for piece in pieces[0]]
    words = (
        tuple(phone for piece in group for symbol in piece for phone in symbols[symbol])
        for group in pieces
    )
    return [word for word in words if word]


def arpabet_ids(symbols: Sequence[str]) -> tuple[int, ...]:
    """In either case, with or without stress."""
    for symbol in symbols:
        if without_stress(symbol) not in ARPABET_SYMBOLS:
            raise Reject(
                Reason.UNKNOWN_PHONE,
                f"{symbol[:40]!r} is not an ARPAbet phone; write phones as in 'K AE1 T' or 'k æ t'",
            )
    return tuple(phone for symbol in symbols for phone in ARPABET_SYMBOLS[without_stress(symbol)])


def english_id(phone: int, tokens: tuple[str, ...]) -> int:
    """The English phone that a token begins with. Other ids stay as they are."""
    if phone < FIRST_TOKEN:
        return phone
    return ENGLISH_SYMBOLS.get(tokens[phone - FIRST_TOKEN], (phone,))[0]


def _is_ipa(symbols: list[str]) -> bool:
    """Plain letters, as in "b i t", are IPA only if nothing about them is ARPAbet's."""
    known = [symbol for symbol in symbols if without_stress(symbol) in ARPABET_SYMBOLS]
    if not all(symbol.isascii() for symbol in symbols):
        return 2 * sum(map(str.isupper, known)) < len(symbols)
    is_lower = all(symbol.islower() for symbol in symbols)
    return is_lower and len(known) < len(symbols) and all(len(symbol) == 1 for symbol in known)


@cache
def _token_symbols(tokens: tuple[str, ...]) -> Symbols:
    """A token is known by its own spelling, and by its decomposed one unless that is taken."""
    exact = {token: (FIRST_TOKEN + index,) for index, token in enumerate(tokens)}
    return {unicodedata.normalize("NFD", token): ids for token, ids in exact.items()} | exact


def _split_ipa(written: str, symbols: Symbols) -> list[str]:
    """The longest known symbols, from the left."""
    if written in symbols:
        return [written]
    rest = NO_PHONE.sub("", written.translate(STRESS_AND_TIES)).replace(":", "ː")
    rest, found = unicodedata.normalize("NFD", rest), []
    while rest:
        symbol = next((rest[:size] for size in range(6, 0, -1) if rest[:size] in symbols), None)
        if symbol is None:
            advice = "English has no such phone; for other languages give a multilingual --model"
            cause = advice if symbols is ENGLISH_SYMBOLS else "the model has no token for it"
            raise Reject(Reason.UNKNOWN_PHONE, f"{written[:40]!r} holds {rest[0]!r}: {cause}")
        found.append(symbol)
        rest = rest[len(symbol) :]
    return found
