import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from gopray.errors import GoprayError
from gopray.substitutions import PAPER, Simulation, read_substitutions
from tests.builders import read_rows, source_rows


def test_edits_of_native_speech_are_labelled_and_detected(data, score):
    rows = read_rows(data / "LibriSpeech", limit=8)
    plain, edited = (
        score(rows, simulation=how)["phones"].to_pandas() for how in (None, Simulation())
    )

    is_edit = edited.simulated_from.notna()
    assert list(edited.simulated_from.fillna(edited.phone)) == list(plain.phone)
    assert list(edited.human_score) == list(2.0 * ~is_edit)
    assert all(row.phone in PAPER[row.simulated_from] for row in edited[is_edit].itertuples())
    assert 0.3 < is_edit.sum() / plain.phone.isin(PAPER).sum() < 0.7
    assert roc_auc_score(is_edit, -edited.gop_af) > 0.95


def test_edits_follow_the_seed_and_not_the_corpus(score):
    def phones(rows, seed):
        table = score(rows, simulation=Simulation(vowels, seed=seed))["phones"]
        return table.filter(pa.compute.field("utt_id") == "mine")["phone"].to_pylist()

    vowels = {vowel: ["OY", "UW"] for vowel in ("AH", "IH", "AO", "AA", "AE", "ER")}
    alone = source_rows({"utt_id": "mine"})
    among = source_rows({}, {"audio_path": "absent.wav"}, {"utt_id": "mine"})
    assert phones(alone, 0) == phones(among, 0) != phones(alone, 1)


def test_phones_that_the_raters_doubted_are_left_alone(learner_rows, score):
    plain, edited = (score(learner_rows, simulation=how) for how in (None, Simulation(rate=1)))
    before, after = plain["phones"].to_pandas(), edited["phones"].to_pandas()
    is_edit = before.phone.isin(PAPER) & (before.human_score >= 1.5)
    assert list(after.simulated_from.notna()) == list(is_edit)
    assert list(after.human_score) == list(before.human_score * ~is_edit)
    assert edited["utterances"]["human_score"].null_count == len(learner_rows)


def test_a_users_table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("\ufeffTo;From;note\r\ns;th;\r\nF;TH;x\r\n\r\nIY1;ih0;\r\n")
    assert read_substitutions(path) == {"TH": ["S", "F"], "IH": ["IY"]}
    for text, message in [
        ("", "needs one column `from`"),
        ("TH,S\n", "its columns are TH, S"),
        ("from,to\n", "no rows"),
        ("from,to\nTH,θ\n", "'TH' to 'θ'"),
        ("from,to\nTH,TH\n", "two different"),
    ]:
        path.write_text(text)
        with pytest.raises(GoprayError, match=message):
            read_substitutions(path)
