"""Everything that decides what `gopray train` produces."""

from dataclasses import dataclass

DEFAULT_ENCODER = "openai/whisper-small@973afd24965f72e36ca33b3055d56a652f456b4d"


@dataclass(frozen=True)
class Recipe:
    encoder: str = DEFAULT_ENCODER
    layers: tuple[int, ...] = (6, 8, 10)
    # This many of the encoder's highest layers are trained with the head.
    tuned_layers: int = 0
    encoder_learning_rate: float = 3e-5

    # Rated speech is the learners'. Unrated speech is taken to be native, and correct.
    native_hours: float = 3.0
    learner_hours: float | None = None
    # Each clip is also heard through other voices and rooms.
    native_copies: int = 2
    learner_copies: int = 3
    # "informed" by the raters, or the "reference" phones whatever was said.
    transcripts: str = "informed"
    # A phone rated at least `right_from` is taught as itself, and one at most `wrong_to` as any
    # phone but itself. In between, the lesson is drawn by lot, in proportion.
    right_from: float = 2.0
    wrong_to: float = 0.9
    # Speakers are divided into this many folds, which are held out in turn.
    folds: int = 4
    seed: int = 0

    width: int = 192
    hidden: int = 384
    blocks: int = 4
    context: int = 5
    epochs: int = 8
    # The last share of the epochs takes its frame labels from the head's own alignments.
    realigned_share: float = 0.2
    frame_weight: float = 0.3
    batch_frames: int = 3000
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    dropout: float = 0.1
    channel_dropout: float = 0.15
    # Most phones are said right, so a small head's slight preference for another is usually its
    # own error. Another is `heard` only if it is this many nats likelier: 20 times.
    heard_margin: float = 3.0

    with_scorer: bool = True
    # Networks for each fold.
    scorer_repeats: int = 2
    scorer_narrow: int = 8
    scorer_width: int = 96
    scorer_blocks: int = 2
    scorer_epochs: int = 10
    scorer_batch_clips: int = 32
    scorer_learning_rate: float = 2e-3
    scorer_weight_decay: float = 0.1
    scorer_dropout: float = 0.1
    state_dropout: float = 0.3
    # The losses of words and sentences, beside that of phones.
    word_weight: float = 1.0
    sentence_weight: float = 1.0
    # Phones of native and of edited clips in an epoch, for each of the learners' phones.
    native_share: float = 0.25
    edited_share: float = 0.1
    edited_native_share: float = 0.6
    # Native speech is nearly always right, so its few wrong phones must count for more.
    native_edit_weight: float = 6.0
