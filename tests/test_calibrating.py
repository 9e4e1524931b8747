import json

import numpy as np
import pyarrow as pa
import pytest

from gopray.calibrating import fit_calibration, recalibrate
from gopray.calibration import Calibration
from gopray.columns import replace_columns
from gopray.database import fetch, open_tables
from gopray.errors import GoprayError
from gopray.run import Run
from tests.builders import rated_tables, read_table, run_tables, write_run


def fit(tables, splits=None, **options):
    with open_tables(tables) as connection:
        return fit_calibration(connection, "model", splits, **options)


def test_the_fit_uses_train_alone_and_finds_its_best_threshold():
    tables = rated_tables()
    train = {
        name: table.filter([int(utt_id[1:]) % 2 == 0 for utt_id in table["utt_id"].to_pylist()])
        for name, table in tables.items()
        if len(table)
    }
    calibration = fit(tables)
    assert calibration == fit(tables | train) != fit(tables, ["test"])
    with open_tables(tables) as connection:
        assert calibration.threshold == fetch(connection, "FROM agreement()")[0]["threshold"]


def test_scores_rise_within_the_raters_scales():
    tables = rated_tables(splits=("train",))
    calibration = fit(tables)
    for curve, top in ((calibration.phone, 2), (calibration.word, 10), (calibration.utterance, 10)):
        scores = curve(np.linspace(-100, 100, 10_000))
        assert 0 <= scores[0] < scores[-1] <= top
        assert (np.diff(scores) >= 0).all()
    phones = tables["phones"].to_pydict()
    errors = calibration.phone(np.array(phones["gop_af"])) - phones["human_score"]
    assert abs(errors.mean()) < 0.02
    assert np.mean(errors**2) < 0.6 * np.var(phones["human_score"])


def test_a_scorers_output_is_calibrated_in_place_of_gop_af():
    tables = rated_tables(splits=("train",))
    phones, words = tables["phones"], tables["words"]
    utterances = tables["utterances"]
    tables["utterances"] = replace_columns(utterances, raw_score=utterances["human_score"])
    tables["phones"] = replace_columns(phones, raw_score=phones["gop_margin"])
    tables["words"] = replace_columns(
        words, raw_score=words["human_score"], human_score=[None] * len(words)
    )

    calibration = fit(tables)
    scored = calibration.apply(tables)

    flagged = phones["gop_margin"].to_numpy() < calibration.threshold
    assert scored["phones"]["mispronounced"].to_pylist() == list(flagged)
    assert scored["words"]["score"] == tables["words"]["raw_score"]


def test_a_calibration_is_saved_whole_and_damage_is_noticed(tmp_path):
    calibration, path = fit(rated_tables()), tmp_path / "calibration.json"
    calibration.save(path)
    assert Calibration.load(path, "model") == calibration
    path.write_text(json.dumps(json.loads(path.read_text()) | {"phone": {"x": [1], "y": []}}))
    with pytest.raises(GoprayError, match="damaged"):
        Calibration.load(path, "model")


def test_a_run_that_cannot_give_a_calibration_says_why():
    with pytest.raises(GoprayError, match="no rated phones"):
        fit(run_tables())
    with pytest.raises(GoprayError, match="no rated split named dev"):
        fit(rated_tables(), ["dev"])
    tables = rated_tables()
    tables["phones"] = tables["phones"].filter(tables["phones"]["human_score"].to_numpy() > 1)
    with pytest.raises(GoprayError, match="rated wrong"):
        fit(tables)


def test_only_phones_with_enough_ratings_get_their_own_threshold():
    tables = rated_tables(splits=("train",), words=10)
    phones = tables["phones"].to_pandas()
    phones.loc[:20, "phone"] = "ZH"
    phones.loc[phones.phone == "TH", "gop_af"] -= 50
    tables["phones"] = pa.Table.from_pandas(phones, tables["phones"].schema)

    pooled, own = fit(tables), fit(tables, per_phone=True)

    assert set(own.phone_thresholds) == {"AA", "K", "TH"}
    assert own.phone_thresholds["TH"] < -50 < own.phone_thresholds["K"]
    limits = phones.phone.map(own.phone_thresholds).fillna(pooled.threshold)
    assert own.apply(tables)["phones"]["mispronounced"].to_pylist() == list(phones.gop_af < limits)


def test_a_calibration_is_applied_to_a_copy_of_another_run(tmp_path):
    calibration, path, other = fit(rated_tables()), tmp_path / "fit.json", rated_tables(seed=1)
    calibration.save(path)
    raw = write_run(tmp_path / "raw", other, model={"id": "model"})
    raw.write_part(
        {"rejects": run_tables(rejects=[{"utt_id": "late", "input_row": 40}])["rejects"]}, "part-40"
    )

    recalibrate(raw, path, Run(tmp_path / "new"))

    phones = read_table(tmp_path / "new", "phones").to_pandas()
    np.testing.assert_allclose(phones.score, calibration.phone(phones.gop_af), atol=1e-6)
    for name, keys, curve in [
        ("words", ["input_row", "word_index"], calibration.word),
        ("utterances", ["input_row"], calibration.utterance),
    ]:
        expected = curve(phones.groupby(keys).score.mean())
        np.testing.assert_allclose(read_table(tmp_path / "new", name)["score"], expected, atol=1e-3)
    assert read_table(tmp_path / "new", "rejects")["utt_id"].to_pylist() == ["late"]
    assert read_table(raw.folder, "phones") == other["phones"]
    assert Run(tmp_path / "new").read_record()["calibration"]["threshold"] == calibration.threshold
    with pytest.raises(GoprayError, match="another model"):
        recalibrate(write_run(tmp_path / "foreign", other), path, Run(tmp_path / "refused"))
    assert not (tmp_path / "refused").exists()
