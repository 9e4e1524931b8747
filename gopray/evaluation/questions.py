"""The standard questions about a run. Each is the macro of the same name in sql/."""

from dataclasses import dataclass
from typing import Literal

PROTOCOLS = ("train-test", "speaker-folds", "same-data", "parikh")
SEARCHES = ("exact", "percentile")
FIT = ("protocol", "search", "group_by")


@dataclass(frozen=True)
class Question:
    title: str
    parameters: tuple[str, ...]
    # What is fitted to the ratings: nothing, a threshold, a direction or a curve.
    fits: Literal["threshold", "direction", "curve"] | None = None
    # Long tables are cut to this many rows in a summary: half from each end, if `both_ends`.
    summary_rows: int = 40
    both_ends: bool = False


QUESTIONS = {
    "overview": Question("Overview", ("group_by",)),
    "reject_reasons": Question("Rejects", ()),
    "marks": Question("Marks", ()),
    "agreement": Question("Detection of wrong phones", FIT, "threshold"),
    "calibrated_agreement": Question("The run's own mispronounced and score", ("group_by",)),
    "aspects": Question("The scorer's other scores", ("group_by",)),
    "boundaries": Question("Phone boundaries against people's", ("group_by",)),
    "intervals": Question("95% intervals, from resampling speakers", FIT, "threshold"),
    "regression": Question(
        "Quadratic regression to the ratings", ("protocol", "group_by"), "curve"
    ),
    "levels": Question("Phone, word and sentence PCC", ("protocol", "group_by"), "direction"),
    "alpha_sweep": Question("gop_combined at each alpha", FIT, "threshold"),
    "phoneme_errors": Question(
        "Error rates by phoneme, {only_measure} against the ratings",
        (*FIT, "only_measure"),
        "threshold",
        summary_rows=10,
        both_ends=True,
    ),
    "phoneme_flags": Question("The model's doubts by phoneme", ("group_by",), summary_rows=10),
    "confusions": Question("Commonest confusions", ("group_by",), summary_rows=10),
    "weakest_phones": Question("Each speaker's weakest phones", ("group_by",), summary_rows=9),
    "native_summary": Question("False rejection of native speech", ("native", "group_by")),
    "native_rejection": Question(
        "False rejection at the learners' thresholds", ("native", *FIT), "threshold"
    ),
    "native_phonemes": Question(
        "False rejection by phoneme, with {only_measure}'s threshold",
        ("native", *FIT, "only_measure"),
        summary_rows=10,
    ),
    "capped_thresholds": Question(
        "Best thresholds that flag at most {cap:.2%} of native phones",
        ("native", "cap", "protocol"),
        "threshold",
    ),
}
