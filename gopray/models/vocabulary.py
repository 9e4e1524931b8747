"""Which English phones a checkpoint's tokens stand for."""

import re
from dataclasses import dataclass

import numpy as np

from gopray.errors import GoprayError
from gopray.phones import BLANK, FOREIGN, PHONE_IDS, PHONES, without_stress
from gopray.text.notation import ARPABET_SYMBOLS, BROAD_IPA, IPA, STRESS_AND_TIES, by_symbol

# Models trained on TIMIT's folded set have one class for each of these pairs.
FOLDED = {"AO": "AA", "ZH": "SH"}
NO_SOUND = re.compile(r"<.*>|\[.*\]|[\s|_]*|sil|spn|sp|pau|epi|h#", re.IGNORECASE)


@dataclass(frozen=True)
class Vocabulary:
    """Each token's class, and the second phone of a fused token (the blank for the others)."""

    first: np.ndarray
    second: np.ndarray
    # The class that stands for each phone id.
    phone_classes: np.ndarray
    # An IPA model's own sounds, and where each of them stands in its logits, after the blank.
    tokens: tuple[str, ...]
    token_columns: np.ndarray


def map_vocabulary(tokens: dict[str, int], size: int, blank: int, model: str) -> Vocabulary:
    """Map an IPA or ARPAbet vocabulary onto our classes, or say why it cannot score English."""
    is_arpabet = len({without_stress(token) for token in tokens} & set(PHONES)) > 30
    spell = without_stress if is_arpabet else lambda token: token.translate(STRESS_AND_TIES)
    spelled = {index: spell(token) for token, index in tokens.items() if index < size}
    table = ARPABET_SYMBOLS
    if not is_arpabet:
        table = by_symbol(IPA)
        present = {table.get(symbol) for symbol in spelled.values()}
        table |= {key: ids for key, ids in by_symbol(BROAD_IPA).items() if ids not in present}

    first, second = np.full(size, BLANK), np.full(size, BLANK)
    sounds = {
        index: symbol
        for index, symbol in sorted(spelled.items())
        if index != blank and not NO_SOUND.fullmatch(symbol)
    }
    for index, symbol in sounds.items():
        first[index], second[index] = (*table.get(symbol, (FOREIGN,)), BLANK, BLANK)[:2]

    phone_classes = np.arange(FOREIGN)
    for phone, partner in FOLDED.items():
        if PHONE_IDS[phone] not in first:
            phone_classes[PHONE_IDS[phone]] = PHONE_IDS[partner]
    if missing := [phone for phone in PHONES if phone_classes[PHONE_IDS[phone]] not in first]:
        if not is_arpabet and not set("θʃŋɪʊ") & set(spelled.values()):
            raise GoprayError(
                f"{model} writes letters, not phones; choose a phone-CTC model such as "
                "facebook/wav2vec2-xlsr-53-espeak-cv-ft, or leave --model out"
            )
        raise GoprayError(f"{model} has no token for the English phones {' '.join(missing)}")
    own = {} if is_arpabet else sounds
    return Vocabulary(first, second, phone_classes, tuple(own.values()), np.array([blank, *own]))
