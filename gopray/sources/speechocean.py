"""The phones and ratings that speechocean762 keeps beside its Kaldi folders."""

import re
from collections import defaultdict
from typing import Any

from gopray.documents import read_json
from gopray.errors import GoprayError
from gopray.files import exists
from gopray.sources.text_files import read_keyed_lines

SENTENCE_SCORES = ("accuracy", "completeness", "fluency", "prosodic", "total")
WORD_FIELDS = ("text", "phones-accuracy", "total", "accuracy", "stress", "mispronunciations")
POSITION_MARK = re.compile(r"_[BIES]\b")


def read_annotations(root: str) -> dict[str, dict[str, Any]]:
    """Each utterance's ratings, or failing those its phones."""
    annotations: dict[str, dict[str, Any]] = {}
    if exists(f"{root}/resource/text-phone"):
        words = defaultdict(list)
        for key, phones in read_keyed_lines(f"{root}/resource/text-phone"):
            name, _, index = key.rpartition(".")
            words[name].append((index.zfill(9), POSITION_MARK.sub("", phones)))
        for name, numbered in words.items():
            annotations[name] = {"phones": " | ".join(phones for _, phones in sorted(numbered))}
    for path in filter(exists, (f"{root}/scores.json", f"{root}/resource/scores.json")):
        try:
            annotations |= {name: _ratings(row) for name, row in read_json(path).items()}
        except (AttributeError, KeyError, TypeError) as error:
            raise GoprayError(f"{path} is not in speechocean762's format: {error}") from error
    return annotations


def _ratings(row: dict[str, Any]) -> dict[str, Any]:
    words = [
        {key: word.get(key) for key in WORD_FIELDS}
        | {"phones": phones if isinstance(phones := word["phones"], str) else " ".join(phones)}
        for word in row["words"]
    ]
    return {name: row.get(name) for name in SENTENCE_SCORES} | {"words": words}
