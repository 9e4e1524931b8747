import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, logsumexp, softmax

from gopray.aligning.ctc import align_phones as spikes
from gopray.columns import fields, to_arrays
from gopray.gop import gop_scores
from gopray.measures import GOP_COLUMNS
from tests.builders import prepare


def edits_by_ctc_loss(logits, phones, position):
    """The log likelihoods of the deletion and of each substitution."""
    before, after = list(phones[:position]), list(phones[position + 1 :])
    edits = [before + after] + [[*before, phone, *after] for phone in range(1, logits.shape[1])]
    log_probs = torch.tensor(logits).double().log_softmax(1)
    losses = torch.nn.functional.ctc_loss(
        log_probs[:, None].expand(-1, len(edits), -1),
        torch.tensor([phone for edit in edits for phone in edit]),
        [len(logits)] * len(edits),
        [len(edit) for edit in edits],
        reduction="none",
    )
    return -losses.numpy()


def plain_scores(logits, phones, starts, ends, position, alpha):
    phone, start = phones[position], starts[position]
    segment = logits[start : [*starts, len(logits)][position + 1]].astype(float)
    spike = logits[start : ends[position]].astype(float)
    dnn = -np.log(softmax(segment, axis=1)[:, phone].mean())
    margin = np.mean([frame[phone] - np.delete(frame, phone).max() for frame in segment])
    lpp = log_softmax(segment, axis=1).mean(axis=0)
    edits = edits_by_ctc_loss(logits, phones, position)
    return {
        "gop_dnn": dnn,
        "gop_max_logit": segment[:, phone].max(),
        "gop_margin": margin,
        "gop_var_logit": segment[:, phone].var(),
        "gop_combined": alpha * margin - (1 - alpha) * dnn,
        "gop_lpr": lpp[phone] - lpp[1:].max(),
        "gop_af": edits[phone] - logsumexp(edits),
        "gop_phone_margin": np.mean([f[phone] - np.delete(f, [0, phone]).max() for f in spike]),
        "heard": edits.argmax(),
    }


def check_against_plain_formulas(logits, phones, alpha=0.5):
    starts, ends = spikes(logits, phones)
    scores = gop_scores(logits, phones, starts, ends, alpha)
    edits = scores.pop("edits")
    np.testing.assert_allclose(np.exp(edits).sum(axis=1), 1)
    assert set(scores) == {*GOP_COLUMNS, "heard"}
    for position in range(len(phones)):
        expected = plain_scores(logits, phones, starts, ends, position, alpha)
        found = {name: values[position] for name, values in scores.items()}
        assert found == pytest.approx(expected, abs=1e-7)


@given(
    phones=st.lists(st.integers(1, 3), min_size=1, max_size=7),
    spare_frames=st.integers(0, 30),
    spread=st.sampled_from([0.3, 3, 30]),
    alpha=st.floats(0, 1),
    seed=st.integers(0, 1000),
)
def test_each_score_equals_its_formula(phones, spare_frames, spread, alpha, seed):
    phones = np.array(phones)
    frames = len(phones) + (phones[1:] == phones[:-1]).sum() + spare_frames
    logits = np.random.default_rng(seed).normal(0, spread, (frames, 5)).astype(np.float32)
    check_against_plain_formulas(logits, phones, alpha)


def test_each_score_equals_its_formula_on_real_speech(learner_rows, default_model):
    rows = prepare(learner_rows.slice(0, 3))
    references = [ids for (ids,) in fields(rows["phones"], "id")]
    # Each clip against its own text, and one against another clip's.
    for frames, phones in zip(default_model(to_arrays(rows["samples"])), references, strict=True):
        check_against_plain_formulas(frames.logits, phones)
    check_against_plain_formulas(frames.logits, references[0])


def test_a_substitution_and_a_deletion_are_heard():
    spoken = [0, 7, 0, 0, 9, 0, 0, 0, 0, 12, 0]
    logits = 10 * np.eye(40, dtype=np.float32)[spoken]
    for reference, heard in (([7, 8, 12], [7, 9, 12]), ([7, 9, 30, 12], [7, 9, 0, 12])):
        reference = np.array(reference)
        scores = gop_scores(logits, reference, *spikes(logits, reference))
        assert list(scores["heard"]) == heard
        assert list(scores["gop_af"] < -5) == list(reference != heard)
