import pytest

from gopray.text.readings import read_text_aloud


def can_be_read(pieces, words):
    if not pieces:
        return not words
    return any(
        words[: len(reading)] == reading and can_be_read(pieces[1:], words[len(reading) :])
        for reading in pieces[0]
    )


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("“Don’t,” she said—twice…", "don't she said twice"),
        ("<b>fish</b> &amp; chips 🐟👍🏽\x00", "fish and chips"),
        ("a well-known café", "a well known cafe"),
        ("'hello' the\u00a0the\u200b cat [noise] <unk>", "hello the the cat"),
        ("I paid $43,000 in 2014.", "i paid forty three thousand dollars in twenty fourteen"),
        ("in 2014", "in two thousand and fourteen"),
        ("Dr. Lee's 2nd", "doctor lee's second"),
        ("St. John of Main St.", "saint john of main street"),
        ("£3.50 or $0.05", "three pounds fifty or five cents"),
        ("$3.01", "three dollars and one cent"),
        ("$1.5 million", "one point five million dollars"),
        ("3/4/2021", "march fourth twenty twenty one"),
        ("3/4/2021", "the third of april twenty twenty one"),
        ("2021-03-04", "march fourth twenty twenty one"),
        ("Jan. 3, 1999", "january third nineteen ninety nine"),
        ("the 1990s", "the nineteen nineties"),
        ("at 10:00 or 5:30 pm", "at ten o'clock or five thirty pm"),
        ("10 km at -5°C", "ten kilometers at minus five degrees celsius"),
        ("555-1234", "five five five one two three four"),
        ("R&D: 20% of No. 5", "r and d twenty percent of number five"),
        ("e.g. the U.S.A.", "for example the u. s. a."),
        ("Henry VIII, COVID-19", "henry the eighth covid nineteen"),
        ("1" * 40, "one " * 40),
    ],
)
def test_a_text_allows_what_people_say_for_it_in_any_case(text, spoken):
    pieces = read_text_aloud(text, {})
    assert can_be_read(pieces, spoken.upper().split())
    assert not can_be_read(pieces, spoken.upper().split()[1:])
    assert read_text_aloud(text.upper(), {}) == read_text_aloud(text.lower(), {}) == pieces


def test_the_users_entries_are_not_taken_apart():
    lexicon = {"R2-D2": ((1,),), "DR": ((2,),)}
    assert read_text_aloud("(r2-d2), Dr. X", lexicon) == [[["R2-D2"]], [["DR"]], [["X"]]]
