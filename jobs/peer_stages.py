"""What both of the benchmark's peers do around the model, from public libraries alone."""

from typing import Any

import numpy as np
from scipy.special import log_softmax

FRAME_S = 0.02
ALPHA = 0.5


def phone_rows(name: str, logits: np.ndarray, token_text: str) -> list[dict[str, Any]]:
    """The forced alignment, and the five logit GOPs of Parikh et al. for each phone."""
    # Here, so that the peer's model can be timed where this is not installed.
    from ctc_segmentation import CtcSegmentationParameters, ctc_segmentation, prepare_token_list

    tokens, log_probs = np.array(token_text.split(), np.int64), log_softmax(logits, axis=1)
    settings = CtcSegmentationParameters(
        char_list=[str(token) for token in range(logits.shape[1])], index_duration=FRAME_S
    )
    truth, _ = prepare_token_list(settings, [tokens])
    times = ctc_segmentation(settings, log_probs, truth)[0]
    # The library puts a start symbol and a blank before the tokens, and a blank after them.
    bounds = np.rint(times[2:] / FRAME_S).astype(int)
    rows = []
    for token, start, end in zip(tokens, bounds, bounds[1:], strict=False):
        span = slice(start, max(end, start + 1))
        own, others = logits[span, token], np.delete(logits[span], token, axis=1)
        dnn = -np.log(np.exp(log_probs[span, token]).mean())
        margin = (own - others.max(axis=1)).mean()
        gops = {"dnn": dnn, "max_logit": own.max(), "margin": margin, "var_logit": own.var()}
        gops["combined"] = ALPHA * margin - (1 - ALPHA) * dnn
        rows.append({"id": name, "token": token, "start_s": start * FRAME_S, **gops})
    return rows
