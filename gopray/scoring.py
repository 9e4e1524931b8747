"""The score stage: aligned logits to the rows of a run's four tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gopray.calibration import Calibration, group_means
from gopray.columns import build, carry_extras, unnest
from gopray.measures import DEFAULT_ALPHA, SENTENCE_ASPECTS, WORD_ASPECTS
from gopray.measuring import Evidence, Measured, evidence, measure
from gopray.phones import BLANK, Inventory
from gopray.schemas import TABLES
from gopray.simulation import label_edits

Rater = Callable[[Evidence], tuple[np.ndarray, ...]]

# A word of one or two phones is not skipped by the aligner. It is omitted if each is this unlikely,
# and squeezed into this little time.
OMITTED_GOP, OMITTED_S = -8.0, 0.05
# A recording is of something else if fewer of the read phones than this are plausible. The
# bar rises with the share of skipped phones and extra sounds, since more can then match by chance.
PLAUSIBLE_GOP = -3.0
MISMATCH_SHARE, MISMATCH_RISE = 0.35, 0.6


@dataclass(frozen=True)
class ScoreStage:
    inventory: Inventory
    rater: Rater | None = None
    calibration: Calibration | None = None
    alpha: float = DEFAULT_ALPHA
    is_simulated: bool = False

    def __call__(self, batch: pa.Table) -> dict[str, pa.Table]:
        """`ALIGNED` rows to `TABLES`."""
        is_scored = batch["reason"].is_null()
        rejects = build(TABLES["rejects"], {}, batch.filter(pc.invert(is_scored)))
        batch = batch.filter(is_scored)
        if not len(batch):
            tables = {name: schema.empty_table() for name, schema in TABLES.items()}
        else:
            tables = self._tables(label_edits(batch) if self.is_simulated else batch)
            tables = self.calibration.apply(tables) if self.calibration else tables
        utterances = carry_extras(tables["utterances"], batch, prefix="")
        return tables | {"utterances": utterances, "rejects": rejects}

    def _tables(self, batch: pa.Table) -> dict[str, pa.Table]:
        measured = measure(batch, self.inventory, self.alpha)
        own, word, utterance = measured.phones, measured.words, measured.utterances
        word_firsts = np.flatnonzero(np.diff(word, prepend=-1))
        word_lasts = np.append(word_firsts[1:], len(word)) - 1
        given_words, symbols = unnest(batch["words"]), pa.array(self.inventory.symbols)
        ids, spoken = own["id"].to_numpy(), own["spoken_id"].to_numpy()
        start_s, end_s = (own[name].to_numpy().round(4) for name in ("start_s", "end_s"))
        is_absent = (measured.gops["heard"] == BLANK) & (measured.gops["gop_af"] < OMITTED_GOP)
        # Without a frame-level output, a phone's length includes any pause after it.
        is_absent &= (own["length_s"].to_numpy() <= OMITTED_S) | own["own_lpr"].is_null().to_numpy()
        omitted = group_means(is_absent | ~measured.is_read, word) == 1
        completeness = 1 - group_means(omitted, utterance[word_firsts])

        phones: dict[str, Any] = measured.gops | {
            "phone_index": np.arange(len(word)) - np.searchsorted(utterance, utterance),
            "word": given_words["word"].take(word),
            "phone": symbols.take(ids),
            "heard": symbols.take(measured.gops["heard"]),
            "simulated_from": symbols.take(pa.array(spoken, mask=spoken == ids)),
            "start_s": start_s,
            "end_s": end_s,
            "omitted": omitted[word],
            "guessed": given_words["guessed"].take(word),
        }
        words = {
            "word_index": own["word_index"].take(word_firsts),
            "start_s": start_s[word_firsts],
            "end_s": end_s[word_lasts],
            "omitted": omitted,
        }
        utterances = {
            "completeness_score": 10 * completeness,
            "mismatch": _is_mismatch(measured, batch["extra_phones"].to_numpy()),
        }
        if self.rater:
            rated = _rate(self.rater, measured, omitted, completeness)
            for columns, scores in zip((phones, words, utterances), rated, strict=True):
                columns |= scores

        identity = batch.select(["utt_id", "speaker", "split", "input_row"])
        return {
            "phones": _table("phones", phones, own, identity.take(utterance)),
            "words": _table("words", words, given_words, identity.take(utterance[word_firsts])),
            "utterances": _table("utterances", utterances, batch),
        }


def _table(name: str, columns: dict[str, Any], *others: pa.Table) -> pa.Table:
    """The columns that nothing gives are the scores of a model with no scorer or calibration."""
    schema = TABLES[name]
    found = {column: table[column] for table in others for column in table.column_names}
    nulls = dict.fromkeys(schema.names, pa.nulls(len(others[0])))
    return build(schema, nulls | found | columns, others[0])


def _is_mismatch(measured: Measured, extra_phones: np.ndarray) -> np.ndarray:
    is_heard = (measured.gops["gop_af"] > PLAUSIBLE_GOP) & measured.is_read
    heard, read = (np.bincount(measured.utterances, own) for own in (is_heard, measured.is_read))
    unexplained = 1 - read / (np.bincount(measured.utterances) + extra_phones)
    return np.asarray(heard <= read * (MISMATCH_SHARE + MISMATCH_RISE * unexplained))


def _rate(
    rater: Rater, measured: Measured, omitted: np.ndarray, completeness: np.ndarray
) -> list[dict[str, np.ndarray]]:
    """The scorer's columns of the three tables. What was not read gets nothing."""
    read = measured.is_read
    phones, words = np.zeros(len(read)), np.zeros((len(omitted), 1 + len(WORD_ASPECTS)))
    sentences = np.zeros((len(completeness), 1 + len(SENTENCE_ASPECTS)))
    if read.any():
        seen = evidence(measured)
        of_phones, of_words, of_pieces = rater(seen)
        phones[read], words[np.unique(measured.words[read])] = of_phones[:, 0], of_words
        # A long reading's pieces count by their numbers of phones.
        owners = measured.utterances[read]
        np.add.at(sentences, owners, of_pieces[seen.pieces] / np.bincount(owners)[owners, None])
    words[omitted] = 0
    sentences[:, 0] *= completeness
    return [
        {"raw_score": 2 * phones * ~omitted[measured.words]},
        dict(zip(_score_names(WORD_ASPECTS), 10 * words.T, strict=True)),
        dict(zip(_score_names(SENTENCE_ASPECTS), 10 * sentences.T, strict=True)),
    ]


def _score_names(aspects: tuple[str, ...]) -> list[str]:
    return ["raw_score", *(f"{aspect}_score" for aspect in aspects)]
