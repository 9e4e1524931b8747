"""Fit a calibration to the rated phones of a run, and apply one to another run."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.isotonic import IsotonicRegression

from gopray.calibration import Calibration, Curve, group_means
from gopray.database import Connection, fetch
from gopray.errors import GoprayError
from gopray.run import Run, check_is_new

# With fewer wrong or right examples than this, a phone's own threshold would be mostly chance.
LEAST_EXAMPLES = 30


def fit_calibration(
    connection: Connection, model: str, splits: list[str] | None, per_phone: bool = False
) -> Calibration:
    """On the given splits, or all if the list is empty. By default on train, if it is rated."""
    rated = "SELECT DISTINCT split FROM phones WHERE human_score IS NOT NULL"
    found = {row["split"] for row in fetch(connection, rated)}
    if not found:
        raise GoprayError(
            "the run has no rated phones; score a rated corpus such as speechocean762"
        )
    if absent := set(splits or ()) - found:
        raise GoprayError(f"the run has no rated split named {min(absent)}")
    if splits is None:
        splits = ["train"] if "train" in found else []
    has_scorer = fetch(connection, "SELECT count(raw_score) AS n FROM phones")[0]["n"] > 0
    measure = "raw_score" if has_scorer else "gop_af"
    connection.execute(
        f"""
        CREATE OR REPLACE TEMP TABLE calibrating AS
        SELECT '{measure}' AS measure, 'pooled' AS part, phone, phones.{measure}::DOUBLE AS value,
               phones.human_score, is_wrong(phones.human_score) AS wrong,
               dense_rank() OVER (ORDER BY input_row, word_index) - 1 AS word,
               dense_rank() OVER (ORDER BY input_row) - 1 AS utterance,
               words.human_score AS word_score, utterances.human_score AS utterance_score,
               words.raw_score::DOUBLE AS word_raw, utterances.raw_score::DOUBLE AS utterance_raw
        FROM phones JOIN words USING (input_row, word_index)
        JOIN (SELECT input_row, human_score, raw_score FROM utterances) AS utterances
            USING (input_row)
        WHERE phones.human_score IS NOT NULL
          AND (len($1::VARCHAR[]) = 0 OR list_contains($1::VARCHAR[], phones.split))
        """,
        [splits],
    )
    best = fetch(connection, "FROM best_threshold('calibrating')")
    if not best:
        raise GoprayError(
            "a calibration needs phones rated wrong (under 0.5) and phones rated right"
        )
    numbers = connection.execute("SELECT * EXCLUDE (measure, part, phone) FROM calibrating")
    rows = {name: np.ma.filled(values, np.nan) for name, values in numbers.fetchnumpy().items()}
    phone = _rising_curve(rows["value"], rows["human_score"])
    word, utterance = (
        _rising_curve(
            group_means(rows[f"{level}_raw"] if has_scorer else phone(rows["value"]), rows[level]),
            group_means(rows[f"{level}_score"], rows[level]),
        )
        for level in ("word", "utterance")
    )
    if has_scorer:
        # Where only phones are rated, the scorer's own words and sentences stand.
        word, utterance = (own if own.x else Curve([0, 10], [0, 10]) for own in (word, utterance))
    fitted_on = f"{len(rows['value']):,} rated phones of {', '.join(splits) or 'all splits'}"
    own = _phone_thresholds(connection) if per_phone else {}
    return Calibration(model, fitted_on, measure, best[0]["threshold"], phone, word, utterance, own)


def recalibrate(scored: Run, path: Path, out: Run) -> None:
    """Copy a run with new `score` and `mispronounced` columns, one part at a time."""
    record = scored.read_record()
    calibration = Calibration.load(path, record["model"]["id"])
    record["calibration"] = asdict(calibration)
    check_is_new(out.name)
    with out.lock():
        out.write_record(record | {"finished": False})
        for part in scored.parts():
            tables = scored.read_part(part)
            is_whole = tables.get("phones") and "utterances" in tables
            out.write_part(calibration.apply(tables) if is_whole else tables, part)
        out.write_record(record)


def _phone_thresholds(connection: Connection) -> dict[str, float]:
    query = """
        WITH common AS (
            SELECT * REPLACE (phone AS part) FROM calibrating
            WINDOW own AS (PARTITION BY phone)
            QUALIFY least(count_if(wrong) OVER own, count_if(NOT wrong) OVER own) >= ?
        )
        FROM best_threshold('common') ORDER BY part
    """
    return {row["part"]: row["threshold"] for row in fetch(connection, query, LEAST_EXAMPLES)}


def _rising_curve(x: np.ndarray, y: np.ndarray) -> Curve:
    """Isotonic regression with each step drawn in to its centre, so that scores rarely tie."""
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    if not len(x):
        return Curve([], [])
    levels, step = np.unique(IsotonicRegression().fit_transform(x, y).round(9), return_inverse=True)
    return Curve(group_means(x, step).tolist(), levels.tolist())
