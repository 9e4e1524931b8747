"""The names of the Goodness of Pronunciation variants, and of the other scores."""

GOP_COLUMNS = (
    "gop_dnn",
    "gop_max_logit",
    "gop_margin",
    "gop_var_logit",
    "gop_combined",
    "gop_lpr",
    "gop_af",
    "gop_phone_margin",
)
# The margin's weight in gop_combined.
DEFAULT_ALPHA = 0.5

# What raters judge beside the total, which is `score`.
WORD_ASPECTS = ("accuracy", "stress")
SENTENCE_ASPECTS = ("accuracy", "fluency", "prosody")
