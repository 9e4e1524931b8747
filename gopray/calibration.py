"""From a model's measure to the raters' scales: `score` at three levels, and `mispronounced`."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gopray.columns import replace_columns
from gopray.documents import read_document, write_document
from gopray.errors import GoprayError

FORMAT_VERSION = 1
MEASURES = ("raw_score", "gop_af")
# The most that a recording of something else can score, out of 10.
MISMATCH_SCORE = 2.0


@dataclass(frozen=True)
class Curve:
    """A rising line through knots, level beyond them. With no knots it gives NaN."""

    x: list[float]
    y: list[float]

    def __post_init__(self) -> None:
        if len(self.x) != len(self.y) or not (np.diff(np.array(self.x, float)) > 0).all():
            raise ValueError("a curve needs rising x values, with one y each")

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.x, self.y) if self.x else np.full(len(values), np.nan)


@dataclass(frozen=True)
class Calibration:
    """The curves map a scorer's `raw_score` at each level to `score`.

    Without a scorer, `phone` maps gop_af, and the other two map their phones' mean score.
    """

    model: str
    fitted_on: str
    measure: str
    # A phone is mispronounced if its measure is lower.
    threshold: float
    phone: Curve
    word: Curve
    utterance: Curve
    # Phones that have a threshold of their own.
    phone_thresholds: dict[str, float] = field(default_factory=dict)

    def apply(self, tables: dict[str, pa.Table]) -> dict[str, pa.Table]:
        """The tables of one part of a run, with `score` and `mispronounced` filled in."""
        phones, words, utterances = (tables[name] for name in ("phones", "words", "utterances"))
        values, omitted = phones[self.measure].to_numpy(), phones["omitted"].to_numpy()
        scores = np.where(omitted, 0, self.phone(values))
        names = pa.array(list(self.phone_thresholds), pa.string())
        thresholds = np.array([*self.phone_thresholds.values(), self.threshold])
        flagged = values < thresholds[pc.index_in(phones["phone"], names).fill_null(-1).to_numpy()]
        if self.measure == "raw_score":
            of_words, of_utterances = (own["raw_score"].to_numpy() for own in (words, utterances))
        else:
            new_utterance, new_word = (
                np.diff(phones[name].to_numpy(), prepend=-1) != 0
                for name in ("input_row", "word_index")
            )
            of_words = group_means(scores, np.cumsum(new_utterance | new_word) - 1)
            of_utterances = group_means(scores, np.cumsum(new_utterance) - 1)
        most = np.where(utterances["mismatch"], MISMATCH_SCORE, np.inf)
        return tables | {
            "phones": replace_columns(phones, score=scores, mispronounced=flagged | omitted),
            "words": replace_columns(
                words, score=np.where(words["omitted"], 0, self.word(of_words))
            ),
            "utterances": replace_columns(
                utterances, score=np.minimum(self.utterance(of_utterances), most)
            ),
        }

    def save(self, path: Path) -> None:
        write_document(path, "calibration", FORMAT_VERSION, asdict(self))

    @classmethod
    def load(cls, path: Path, model: str) -> "Calibration":
        """The calibration in a file, which must have been fitted for the model with this id."""
        fields = read_document(path, "calibration", FORMAT_VERSION)
        try:
            phone, word, whole = (Curve(**fields[key]) for key in ("phone", "word", "utterance"))
            threshold = float(fields["threshold"])
            own = {name: float(value) for name, value in fields["phone_thresholds"].items()}
            measure = MEASURES[MEASURES.index(fields["measure"])]
            calibration = cls(
                fields["model"], fields["fitted_on"], measure, threshold, phone, word, whole, own
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise GoprayError(f"{path} is damaged ({error}); fit it again") from error
        if calibration.model != model:
            raise GoprayError(
                f"{path} was fitted for another model ({calibration.model}, not {model}); "
                "fit one for this model with `gopray calibrate`"
            )
        return calibration


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean of each group, for groups numbered from 0 with none left out."""
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))
