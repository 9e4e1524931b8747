import pytest
import textgrid

from gopray.columns import unnest
from gopray.phones import SYMBOLS
from tests.builders import CLIP, prepare, read_rows, write_files

WORDS = [(0.1, 0.5, "the"), (0.5, 1.0, "cats")]
MARKED = [
    *[(0.0, 0.1, "sil"), (0.1, 0.3, "DH,D,s"), (0.3, 0.5, "AH0"), (0.5, 0.6, "K, K*, s")],
    *[(0.6, 0.7, "AE1,err,s"), (0.7, 0.8, "T,sil,d"), (0.8, 1.0, "S"), (1.0, 1.1, "sil,AH,a")],
]


@pytest.fixture
def grid(tmp_path_factory):
    """As another library writes them."""

    def grid(**tiers):
        written, path = textgrid.TextGrid(maxTime=2), tmp_path_factory.mktemp("grid") / "grid"
        for name, intervals in tiers.items():
            written.append(tier := textgrid.IntervalTier(name, 0, 2))
            for interval in intervals:
                tier.add(*interval)
        written.write(str(path))
        return path.read_text()

    return grid


def labels(source):
    phones = unnest(prepare(read_rows(source))["phones"]).to_pylist()
    names = ("word_index", "human_score", "human_heard", "human_start_s")
    return [(SYMBOLS[phone["id"]], *(phone[name] for name in names)) for phone in phones]


@pytest.mark.parametrize(
    "names",
    [
        ("ABA/wav/a.wav", "ABA/annotation/a.TextGrid", "ABA/transcript/a.txt"),
        ("ABA/a.wav", "ABA/a.TextGrid", "ABA/a.lab"),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\r"), ("utf-16", "\r\n")])
def test_l2_arctics_marks_become_ratings(tmp_path, grid, names, encoding, newline):
    saved = grid(words=WORDS, phones=MARKED, IPA=[(0.1, 0.3, "ð,d,s")]).replace("\n", newline)
    write_files(
        tmp_path, dict(zip(names, (CLIP, saved.encode(encoding), "The cats."), strict=True))
    )
    assert labels(tmp_path) == [
        ("DH", 0, 0, "D", 0.1),
        ("AH", 0, 2, None, 0.3),
        ("K", 1, 1, "?", 0.5),
        ("AE", 1, 0, "?", 0.6),
        ("T", 1, 0, "-", None),
        ("S", 1, 2, None, 0.8),
    ]
    assert read_rows(tmp_path)["speaker"].to_pylist() == ["ABA"]


def test_a_plain_alignment_rates_nothing_unless_a_manifest_calls_it_labels(tmp_path, grid):
    saved = grid(words=WORDS[:1], phones=[(0.1, 0.3, "DH"), (0.3, 0.5, "AH0")])
    files = {"a.wav": CLIP, "a.TextGrid": saved, "m.csv": "audio,textgrid\na.wav,a.TextGrid"}
    write_files(tmp_path, files)
    assert labels(tmp_path) == [("DH", 0, None, None, 0.1), ("AH", 0, None, None, 0.3)]
    assert [label[2] for label in labels(tmp_path / "m.csv")] == [2, 2]


def test_a_tier_for_each_speaker_gives_segments(tmp_path, grid):
    saved = grid(ana=[(0.1, 0.9, 'Say "hi"')], ben=[(1.0, 2.0, "Bye")])
    files = {"talk.wav": CLIP, "talk.TextGrid": saved, "z.wav": CLIP, "z.TextGrid": "damaged"}
    rows = read_rows(write_files(tmp_path, files))
    rows = rows.select(["utt_id", "speaker", "text", "audio_end_s", "reason"]).to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        ("talk-0000100", "ana", 'Say "hi"', 0.9, None),
        ("talk-0001000", "ben", "Bye", 2.0, None),
        ("z", None, None, None, "bad_labels"),
    ]


def test_timit_joins_each_closure_to_its_release(data):
    rows = prepare(read_rows(data / "timit"))
    assert rows["reason"].null_count == len(set(rows["utt_id"].to_pylist())) == 80
    assert rows["text"][0].as_py() == "She had your dark suit in greasy wash water all year."
    first = labels(data / "timit/dr1-fvmh0")[:11]
    assert " ".join(label[0] for label in first) == "SH IY HH AE D Y IH D AA K S"
    assert [label[1] for label in first] == [0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 4]
    assert first[7][4] == 15_791 / 16_000
