"""gopray check"""

import json
import sys
from argparse import Namespace
from dataclasses import asdict

from rich.table import Table
from rich.text import Text

from gopray.cli.shared import given
from gopray.cli.tables import console
from gopray.cli.terminal import printable
from gopray.clips import Scorer
from gopray.errors import GoprayError
from gopray.results import Phone, Utterance, Word
from gopray.stages import Options

# Out of 2 for a phone, and out of 10 for a word.
GOOD_PHONE, GOOD_WORD = 1.5, 7.5


def run(options: Namespace) -> None:
    if options.text is None and not options.phones:
        raise GoprayError("give the text that was read, or --phones")
    audio = sys.stdin.buffer.read() if options.audio == "-" else options.audio
    scorer = Scorer(Options(**given(options, Options)))
    utterance = scorer.check(audio, options.text, phones=options.phones)
    if options.json:
        print(json.dumps(asdict(utterance), indent=2))
        return
    table = Table("word", "score", "phones, their scores, and → what was heard", box=None)
    for word in utterance.words:
        name = Text(printable(word.word or "") + "?" * word.guessed, _word_style(word))
        phones = (
            Text("omitted", "red") if word.omitted else Text("  ").join(map(_phone, word.phones))
        )
        table.add_row(name, _number(word.score).rjust(5), phones)
    console().print(table)
    print("", *_summary(utterance), sep="\n")


def _number(score: float | None) -> str:
    return "-" if score is None else f"{score:.1f}"


def _word_style(word: Word) -> str:
    if word.omitted or any(phone.mispronounced for phone in word.phones):
        return "bold red"
    return (
        "bold" if word.score is None else "bold green" if word.score >= GOOD_WORD else "bold yellow"
    )


def _phone(phone: Phone) -> Text:
    is_heard = phone.heard == phone.phone
    is_good = is_heard if phone.score is None else phone.score >= GOOD_PHONE
    label = phone.phone if is_heard else f"{phone.phone}→{phone.heard}"
    # The mark says it too, for those who cannot see the colour.
    label += f" {_number(phone.score)}" * (phone.score is not None) + "!" * bool(
        phone.mispronounced
    )
    return Text(label, "red" if phone.mispronounced else "green" if is_good else "yellow")


def _summary(utterance: Utterance) -> list[str]:
    aspects = ("accuracy", "fluency", "prosody", "completeness")
    scores = {"Score": utterance.score} | {
        own: getattr(utterance, f"{own}_score") for own in aspects
    }
    shown = [f"{name} {score:.1f}" for name, score in scores.items() if score is not None]
    notes = [
        (any(phone.mispronounced for phone in utterance.phones), "! marks a mispronounced phone."),
        (any(word.guessed for word in utterance.words), "? marks a guessed pronunciation."),
        (
            utterance.extra_phones,
            f"{utterance.extra_phones} sounds were heard that the text lacks.",
        ),
        (utterance.narrowband, "The audio is telephone-band, which hides sounds such as S and F."),
        (utterance.mismatch, "The recording does not seem to be of this text."),
    ]
    return [", ".join(shown) + " (out of 10)", *(note for applies, note in notes if applies)]
