"""One spelling for a text, whatever its case, accents and typography."""

import html
import re
import unicodedata

from gopray.errors import Reason, Reject

TYPOGRAPHY = str.maketrans(
    dict.fromkeys("’‘ʼ`´′", "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    # Decomposed, 1½ would become 11/2.
    | {"⁄": "/", "½": " 1/2", "¼": " 1/4", "¾": " 3/4", "⅓": " 1/3", "⅔": " 2/3"}
)
MARKUP = re.compile(r"</?(?:[abiu]|br|div|em|p|span|strong)(?:\s[^<>]*)?/?>|\x1b\[[\d;]*m", re.I)
# A spreadsheet may write a decimal comma. Neither times nor ratings come in thousands.
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?")


def fold(text: str) -> str:
    text = unicodedata.normalize("NFKD", _unmarked(text))
    return "".join(char for char in text if unicodedata.category(char) not in ("Mn", "Cf")).upper()


def _unmarked(text: str) -> str:
    """Without markup, emoji and control characters, none of which is read aloud."""
    text = html.unescape(MARKUP.sub(" ", text)).translate(TYPOGRAPHY)
    return "".join(
        " " if unicodedata.category(char) in ("So", "Sk", "Cc") and char not in "°℃℉№" else char
        for char in text
    )


def plain_words(text: str) -> list[str]:
    """The words of any language, in capitals. Accents stay, since they tell words apart."""
    spaced = (
        " " if unicodedata.category(char)[0] in "PZ" and char != "'" else char
        for char in unicodedata.normalize("NFC", _unmarked(text)).upper()
    )
    return [word.strip("'") for word in "".join(spaced).split() if re.search(r"\w", word)]


def parse_number(written: str | None, reason: Reason) -> float | None:
    if written is None or written.lower() in ("nan", "na", "n/a", "null"):
        return None
    if not NUMBER.fullmatch(written):
        raise Reject(reason, f"{written[:40]!r} is not a plain number; write it as in 1.5")
    return float(written.replace(",", "."))
