"""The text files that list a corpus."""

from gopray.files import read_text


def read_keyed_lines(place: str) -> list[tuple[str, str]]:
    """The first word and the rest of each line, as Kaldi and LibriSpeech write them."""
    lines = (line.strip().split(maxsplit=1) for line in read_text(place).split("\n"))
    return [(parts[0], "".join(parts[1:])) for parts in lines if parts]
