"""The Arrow schemas between the stages, and of a run's four tables."""

import pyarrow as pa

from gopray.measures import GOP_COLUMNS, SENTENCE_ASPECTS, WORD_ASPECTS

# A source's other columns travel through the stages under this prefix.
EXTRA_PREFIX = "extra."


def _numbers(*names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.float64()) for name in names]


def _scores(*aspects: str) -> list[tuple[str, pa.DataType]]:
    names = ["score", "raw_score", *(f"{aspect}_score" for aspect in aspects)]
    return [(name, pa.float32()) for name in names]


def _ratings(*aspects: str) -> list[tuple[str, pa.DataType]]:
    return _numbers("human_score", *(f"human_{aspect}" for aspect in aspects))


_IDENTITY = [("utt_id", pa.string()), ("speaker", pa.string()), ("split", pa.string())]
_TIMES = _numbers("start_s", "end_s")
_AUDIO_ORIGIN = [
    ("audio_path", pa.string()),
    ("audio_row", pa.int64()),
    *_numbers("audio_start_s", "audio_end_s"),
]
_REJECTION = [("reason", pa.string()), ("detail", pa.string())]
_INPUT_ROW = ("input_row", pa.int64())
_OMITTED, _GUESSED = ("omitted", pa.bool_()), ("guessed", pa.bool_())
_PHONE_LABELS = [
    *_ratings(),
    ("human_heard", pa.string()),
    *_numbers("human_start_s", "human_end_s"),
]
# A rejected row has a reason, and its lists are empty.
_CARRIED = [
    _INPUT_ROW,
    *_IDENTITY,
    ("text", pa.string()),
    *_ratings(*SENTENCE_ASPECTS),
    *_AUDIO_ORIGIN,
    *_REJECTION,
]
_RECORDING = [("duration_s", pa.float64()), ("narrowband", pa.bool_())]

LABELLED_PHONE = pa.struct([("phone", pa.string()), *_PHONE_LABELS])
LABELLED_WORD = pa.struct(
    [("word", pa.string()), ("phones", pa.list_(LABELLED_PHONE)), *_ratings(*WORD_ASPECTS)]
)
SOURCE = pa.schema(
    [
        *_CARRIED,
        # Null where `audio_path` is an audio file.
        ("audio", pa.large_binary()),
        ("phones", pa.string()),
        ("phone_scores", pa.string()),
        ("labelled_words", pa.list_(LABELLED_WORD)),
    ]
)

# Before alignment there is a word for each word of each reading of each piece (slot) of the text,
# and a phone for each phone of each of its pronunciations. After it, only the chosen ones.
WORD = pa.schema(
    [
        ("word", pa.string()),
        _GUESSED,
        ("slot", pa.int64()),
        ("reading", pa.int64()),
        *_ratings(*WORD_ASPECTS),
    ]
)
PHONE = pa.schema(
    [("id", pa.int64()), ("word_index", pa.int64()), ("is_first", pa.bool_()), *_PHONE_LABELS]
)
ALIGNED_PHONE = pa.schema(
    [
        *PHONE,
        # Differs from `id` where a simulation edited the reference.
        ("spoken_id", pa.int64()),
        # The stretch of the recording that the phone is scored in, or -1 if its word was skipped.
        ("piece", pa.int64()),
        # Rows of `logits`.
        ("spike_start", pa.int64()),
        ("spike_end", pa.int64()),
        *_TIMES,
        # By the scoring model's own boundaries, even where another model aligns.
        *_numbers("length_s", "pause_before_s", "own_lpr"),
        # Sounds after it that the text does not have.
        ("added_after", pa.int64()),
        # Null if it is to be taken from the CTC segment.
        ("gop_lpr", pa.float64()),
    ]
)
PREPARED = pa.schema(
    [
        *_CARRIED,
        *_RECORDING,
        ("words", pa.list_(pa.struct(WORD))),
        ("phones", pa.list_(pa.struct(PHONE))),
        ("samples", pa.large_list(pa.float32())),
    ]
)
ALIGNED = pa.schema(
    [
        *_CARRIED,
        *_RECORDING,
        ("words", pa.list_(pa.struct(WORD))),
        ("phones", pa.list_(pa.struct(ALIGNED_PHONE))),
        ("extra_phones", pa.int64()),
        # The row of `logits` at which each piece ends.
        ("piece_ends", pa.list_(pa.int64())),
        # `[frames, classes]`, flattened, without extra speech and long pauses.
        ("logits", pa.large_list(pa.float32())),
        # `[phones, width]`, flattened: what the scorer takes from the encoder.
        ("states", pa.large_list(pa.float32())),
    ]
)

TABLES = {
    "phones": pa.schema(
        [
            *_IDENTITY,
            ("word_index", pa.int32()),
            ("phone_index", pa.int32()),
            ("word", pa.string()),
            ("phone", pa.string()),
            *_TIMES,
            *((name, pa.float32()) for name in GOP_COLUMNS),
            ("heard", pa.string()),
            *_scores(),
            ("mispronounced", pa.bool_()),
            _OMITTED,
            _GUESSED,
            *_PHONE_LABELS,
            ("simulated_from", pa.string()),
            _INPUT_ROW,
        ]
    ),
    "words": pa.schema(
        [
            _IDENTITY[0],
            ("word_index", pa.int32()),
            ("word", pa.string()),
            *_TIMES,
            *_scores(*WORD_ASPECTS),
            _OMITTED,
            _GUESSED,
            *_ratings(*WORD_ASPECTS),
            _INPUT_ROW,
        ]
    ),
    "utterances": pa.schema(
        [
            *_IDENTITY,
            ("text", pa.string()),
            _RECORDING[0],
            *_scores(*SENTENCE_ASPECTS, "completeness"),
            ("mismatch", pa.bool_()),
            ("extra_phones", pa.int32()),
            _RECORDING[1],
            *_ratings(*SENTENCE_ASPECTS),
            *_AUDIO_ORIGIN,
            _INPUT_ROW,
        ]
    ),
    "rejects": pa.schema([_IDENTITY[0], *_REJECTION, *_IDENTITY[1:], *_AUDIO_ORIGIN, _INPUT_ROW]),
}
