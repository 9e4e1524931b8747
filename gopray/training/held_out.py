"""A new model's figures and calibration, from speakers that it was not trained on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from gopray.calibrating import fit_calibration
from gopray.calibration import Calibration, Curve
from gopray.database import fetch, open_tables
from gopray.measures import SENTENCE_ASPECTS, WORD_ASPECTS
from gopray.training.examples import Corpus, Example
from gopray.training.heads import TrainedHead
from gopray.training.lessons import Kind
from gopray.training.scorers import Clip, MemberJob, joined, read_clips

Judgement = tuple[dict[str, float], Calibration | None]
FITTED_ON = "{:,} rated phones of held-out training speakers"
LEVELS = {"phone": (), "word": WORD_ASPECTS, "sentence": SENTENCE_ASPECTS}


def judge_head(
    head: TrainedHead, corpus: Corpus, held_out: Sequence[Example], model_id: str
) -> Judgement:
    query = """
        SELECT pcc AS gop_af_pcc, mcc, roc_auc, native_heard_otherwise, rated
        FROM (SELECT share(if(human_score IS NULL, heard <> phone, NULL)) AS native_heard_otherwise,
                     count(human_score) AS rated FROM phones)
        LEFT JOIN (FROM agreement('same-data', only_measure := 'gop_af')) ON true
    """
    with open_tables(head.tables(corpus, held_out)) as connection:
        figures = _known(fetch(connection, query)[0])
        fitted_on = FITTED_ON.format(figures.pop("rated"))
        if "mcc" not in figures:
            return figures, None
        return figures, replace(fit_calibration(connection, model_id, []), fitted_on=fitted_on)


def judge_scorer(members: Mapping[Path, Sequence[MemberJob]], model_id: str) -> Judgement:
    """`members` has the networks that were trained without each file of lessons."""
    parts = defaultdict(list)
    for path, own in members.items():
        for name, table in predictions(own, read_clips([path])).items():
            parts[name].append(table)
    tables = {name: pa.concat_tables(own) for name, own in parts.items()}
    figures = {}
    with open_tables(tables) as connection:
        for name in tables:
            query = f"SELECT pcc(value, human_score) AS pcc FROM {name} WHERE kind = {Kind.RATED}"
            figures[f"{name}_pcc"] = fetch(connection, f"{query} AND isfinite(human_score)")[0][
                "pcc"
            ]
        query = f"""
            WITH rated AS (
                SELECT 'raw_score' AS measure, 'pooled' AS part, value,
                       is_wrong(human_score) AS wrong
                FROM phone WHERE kind = {Kind.RATED} AND isfinite(human_score)
            ), best AS (FROM best_threshold('rated'))
            SELECT threshold,
                   (SELECT count(*) FROM rated) AS rated,
                   (SELECT detection_metrics(confusion(value < threshold, wrong)).mcc
                    FROM rated, best) AS mcc,
                   (SELECT share(value < threshold) FROM phone, best
                    WHERE kind = {Kind.NATIVE}) AS native_flagged
            FROM best
        """
        figures = _known(figures | (fetch(connection, query) or [{}])[0])
    if "threshold" not in figures:
        return figures, None
    # The scorer already speaks in the raters' scales.
    phone, word, sentence = (Curve([0, top], [0, top]) for top in (2, 10, 10))
    fitted_on, threshold = FITTED_ON.format(figures.pop("rated")), figures.pop("threshold")
    return figures, Calibration(model_id, fitted_on, "raw_score", threshold, phone, word, sentence)


def predictions(members: Sequence[MemberJob], clips: list[Clip]) -> dict[str, pa.Table]:
    """A table for each score, on the phones' scale of 0 to 2."""
    levels = zip(*(member.predict(clips) for member in members), strict=True)
    tables = {}
    for (level, aspects), found in zip(LEVELS.items(), levels, strict=True):
        values, targets = torch.stack(found).mean(0), joined(clips, f"{level}_targets")
        lengths = [len(getattr(clip, f"{level}_targets")) for clip in clips]
        kinds = np.repeat([clip.kind for clip in clips], lengths)
        for column, name in enumerate([level, *(f"{level}_{aspect}" for aspect in aspects)]):
            value, rating = (2 * own[:, column].double().numpy() for own in (values, targets))
            tables[name] = pa.table({"kind": kinds, "value": value, "human_score": rating})
    return tables


def _known(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if value is not None}
