import pytest

from gopray.errors import GoprayError
from gopray.phones import phone_ids
from gopray.text.lexicon import pronounce, read_lexicon

WORD, ROUTE, ROOT = (phone_ids(own.split()) for own in ("W ER D", "R AW T", "R UW T"))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "lexicon").write_bytes(content.encode())
        return read_lexicon(tmp_path / "lexicon")

    return read


@pytest.mark.parametrize(
    "saved",
    [
        "word W ER D\nroute R AW T\nroute R UW T\n",
        ";;; CMUdict\nWORD  W ER1 D\nROUTE  R AW1 T # roads\nROUTE(2)  R UW1 T",
        "<unk>\tspn\nword\t0.9\t0.1\tW ER D\nroute\t1\t0.2\tR AW T\nroute\t1\t0.2\tR UW T\n",
        '\ufeffWord;Phones\r\nword;w er d\r\n;\r\nRoute;"R AW T"\r\nrouté;R UW T\r\n',
        "My words\nphones,note,word\nW ER D,new,word\nR AW T,,route\nR UW T,,route\n",
        "word,wɝd\nroute,/ɹaʊt/\nroute,ɹ uː t\n",
    ],
    ids=["plain", "CMUdict", "MFA", "spreadsheet", "other columns", "IPA"],
)
def test_each_form_gives_the_same_entries(read, saved):
    assert read(saved) == {"WORD": (WORD,), "ROUTE": (ROUTE, ROOT)}


def test_an_entry_takes_the_dictionarys_place_and_is_no_guess(read):
    lexicon = read("route R AW T\nzorblat W ER D")
    assert pronounce("ROUTE", lexicon) == ((ROUTE,), False)
    assert pronounce("ZORBLAT'S", lexicon) == ((WORD + phone_ids("Z"),), False)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "no entries"),
        ("cat K AE T\ndog\n", "line 2: 'dog' has no phones"),
        ("cat K AE T\nNew York N UW Y AO R K", "line 2: 'York' is not"),
    ],
)
def test_a_bad_line_is_named(read, saved, message):
    with pytest.raises(GoprayError, match=message):
        read(saved)
