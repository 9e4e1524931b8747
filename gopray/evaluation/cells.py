"""How answers are worded, in the terminal and in the report alike."""

from typing import Any

from gopray.evaluation.questions import Question

SHARES = (
    *("heard_otherwise", "flagged", "rated_wrong", "over_flagged"),
    *("of_phone", "beaten", "at_threshold"),
    *("within_25_ms", "within_50_ms", "within_100_ms"),
)


def cell(name: str, value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.2%}" if name in SHARES else f"{value:.3f}"
    return f"{value:,}" if type(value) is int else str(value)


def summary(question: Question, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The leading rows of each subset, for the first few subsets."""
    subsets: dict[object, list[dict[str, Any]]] = {}
    for row in rows:
        subsets.setdefault(row.get("subset"), []).append(row)
    shown, size = [], question.summary_rows
    for own in subsets.values():
        is_cut = question.both_ends and len(own) > size
        shown += own[: size // 2] + own[-size // 2 :] if is_cut else own[:size]
    return shown[: 4 * size]
