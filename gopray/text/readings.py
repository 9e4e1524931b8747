"""A text as the words that a reader may say for it."""

import re
from collections.abc import Iterator

from gopray.text.lexicon import Lexicon, look_up
from gopray.text.numbers import MONTH_NAMES, ordinal, read_aloud
from gopray.text.spelling import fold

# The ways to read one piece of a text, each as its words.
Readings = list[list[str]]

PUNCTUATION = r""".,;:!?"“”„«»‹›()\[\]{}…*_¿¡|~^\\\u2014\u2015。、"""
UNITS = "KM|KG|CM|MM|ML|MG|LBS?|OZ|FT|MPH|[AP]M|[AP]\\.M|(?:M|B|TR)ILLION|THOUSAND"
PIECE = re.compile(
    rf"""
    (?P<note> \[[A-Z_ -]*(?:NOISE|LAUGH|COUGH|BREATH|SILENCE|MUSIC|INAUDIBLE)[A-Z_ -]*\]
            | <(?:UNK|SIL|SPN|NOISE|SPOKEN_NOISE)>)
    | (?P<initials> (?<![A-Z])(?:[A-Z]\.){{2,}})
    | (?P<number> (?:(?<![\w'])-|(?<![\w.])\.|[$£€¥'])?\d(?:\d|[.,:/-](?=[$£€]?\d))*
                  (?:'?S\b|(?:ST|ND|RD|TH)\b|\ ?(?:{UNITS})\b|\ ?%|\ ?°[CF]?)?)
    | (?P<symbol> [&+=@%\#$£€¥°×÷])
    | (?P<word> [^\s\d{PUNCTUATION}&+=@%\#$£€¥°×÷<>/-]+)
    """,
    re.VERBOSE,
)
TOKEN = re.compile(rf"""[^\s{PUNCTUATION}](?:\S*[^\s{PUNCTUATION}])?""")
SYMBOLS = {
    "&": "AND",
    "+": "PLUS,AND",
    "=": "EQUALS,IS",
    "@": "AT",
    "%": "PERCENT",
    "#": "NUMBER,HASH,SHARP",
    "$": "DOLLARS,DOLLAR",
    "£": "POUNDS,POUND",
    "€": "EUROS,EURO",
    "¥": "YEN,YUAN",
    "°": "DEGREES",
    "×": "TIMES,BY",
    "÷": "DIVIDED BY",
}
# The grammars know few of these, and only in one case.
ABBREVIATIONS = {
    "DR": "DOCTOR,DRIVE",
    "ST": "SAINT,STREET",
    "PROF": "PROFESSOR,PROF",
    "MT": "MOUNT",
    "AVE": "AVENUE,AVE",
    "RD": "ROAD",
    "VS": "VERSUS,V S",
    "APPROX": "APPROXIMATELY",
    "DEPT": "DEPARTMENT",
    "CAPT": "CAPTAIN",
    "SGT": "SERGEANT",
    "E.G.": "FOR EXAMPLE,E G",
    "I.E.": "THAT IS,I E",
}
MONTHS = {name[:size]: name for name in MONTH_NAMES[1:] for size in (3, 4, 9)}
ROMAN = ("II", "III", "IV", "", "VI", "VII", "VIII", "IX", "", "XI", "XII", "XIII", "XIV", "XV")


def read_text_aloud(text: str, lexicon: Lexicon) -> list[Readings]:
    """In capitals, without punctuation or accents. The likeliest reading of a piece is first."""
    pieces = list(_pieces(fold(text), lexicon))
    texts = ["", *(written for _, written in pieces), ""]
    found = (
        _usable(_phrases(kind, written, before, after, lexicon), lexicon)
        for (kind, written), before, after in zip(pieces, texts, texts[2:], strict=False)
    )
    return [readings for readings in found if readings and readings[0]]


def _usable(phrases: list[str], lexicon: Lexicon) -> Readings:
    """A reading that needs a guess, such as "TWO ND", is kept only if there is no other."""
    readings = [phrase.split() for phrase in dict.fromkeys(phrases)]
    known = [words for words in readings if all(look_up(word, lexicon) for word in words)]
    return known or readings[:1]


def _pieces(text: str, lexicon: Lexicon) -> Iterator[tuple[str | None, str]]:
    """The user's own entries, such as R2-D2, are kept whole."""
    start = 0
    for token in [*(token for token in TOKEN.finditer(text) if token[0] in lexicon), None]:
        end = token.start() if token else len(text)
        yield from ((piece.lastgroup, piece[0]) for piece in PIECE.finditer(text, start, end))
        if token:
            yield "word", token[0]
            start = token.end()


def _phrases(
    kind: str | None, written: str, before: str, after: str, lexicon: Lexicon
) -> list[str]:
    if written in lexicon:
        return [written]
    if written in ABBREVIATIONS or kind == "symbol":
        return (ABBREVIATIONS | SYMBOLS)[written].split(",")
    if kind == "note":
        return []
    if kind == "initials":
        return [written.replace(".", ". ")]
    if kind == "number":
        return _day(written, before, after) + list(read_aloud(written) or [written])
    if written in MONTHS and (before[:1].isdigit() or after[:1].isdigit()):
        return [MONTHS[written], written]
    if written == "NO" and after[:1].isdigit():
        return ["NUMBER", "NO"]
    if written in ROMAN:
        number = ROMAN.index(written) + 2
        return [f"THE {ordinal(number)}", read_aloud(str(number))[0], written]
    return [written if look_up(written, lexicon) else written.strip("'")]


def _day(written: str, before: str, after: str) -> list[str]:
    """Beside a month, 3 may be read as "third" or "the third of"."""
    day = re.fullmatch(r"(\d\d?)(ST|ND|RD|TH)?", written)
    if not day or not {before, after} & MONTHS.keys():
        return []
    spoken = ordinal(int(day[1]))
    if before in MONTHS:
        return [spoken, f"THE {spoken}"]
    return [f"THE {spoken} OF", f"{spoken} OF", spoken]
