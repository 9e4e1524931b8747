"""Follow a reader through a text: which words were read or skipped, and what else was said.

The sounds that the model heard are matched to the text by an edit distance in which a run of
skipped words, or of extra sounds between words, costs less than as many single errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

from gopray.aligning.lattice import Lattice, marks
from gopray.phones import BLANK
from gopray.text.matching import match_places

# In nats. A substitution costs no more than a skipped phone and an extra one together, so that a
# badly said word is scored and not passed over. Runs pay off from 3 phones skipped, or 2 extra.
MOST_SUBSTITUTION, DELETION, INSERTION = 4.0, 3.5, 3.5
SKIP_START, SKIP_EACH = 3.2, 2.0
EXTRA_START, EXTRA_EACH = 2.0, 2.0
# Words seldom have a pause inside, so one with a sound missing must not take a stray one for it.
PAUSE_S, PAUSE_IN_WORD = 0.25, 2.5
# What an edge of the graph does. The first three take a heard sound.
MATCH, INSERT, EXTRA, DELETE, SKIP, PASS = range(6)
# A long recording is matched in parts of about this many phones. They are cut where this many
# on each side are heard as written, or anywhere once both the text and the sounds run long.
PART_PHONES, SURE_PHONES, LONGEST_PART = 300, 3, 800


class Sounds(NamedTuple):
    """The phones that the model hears, with no text to guide it."""

    starts: np.ndarray
    ends: np.ndarray
    # `[sounds, classes]`: the cost of taking each for each phone.
    costs: np.ndarray
    # Whether a pause comes before each, and after the last.
    pauses: np.ndarray


class Following(NamedTuple):
    # The words of the chosen readings, and which of them were skipped.
    words: np.ndarray
    is_skipped: np.ndarray
    # For each sound: the place in `words` of its word, or of the last before it (-1 if none).
    owners: np.ndarray
    # MATCH, INSERT (a stray sound in or beside a word) or EXTRA.
    kinds: np.ndarray


def hear(logits: np.ndarray, frame_s: float) -> Sounds:
    return Sounds(*_sounds(logits, logits.argmax(axis=1), frame_s))


@njit(cache=True)
def _sounds(logits: np.ndarray, best: np.ndarray, frame_s: float) -> tuple[np.ndarray, ...]:
    """A sound is a run of frames whose `best` class is the same phone."""
    starts, ends, count = np.empty_like(best), np.empty_like(best), 0
    costs, pauses = np.empty_like(logits), np.empty(len(best) + 1, np.bool_)
    for frame, own in enumerate(best):
        if own == BLANK:
            continue
        if not frame or own != best[frame - 1]:
            pauses[count] = not count or (frame - ends[count - 1]) * frame_s >= PAUSE_S
            starts[count], costs[count], count = frame, -np.inf, count + 1
        ends[count - 1], peaks = frame + 1, costs[count - 1]
        for phone in range(BLANK + 1, len(peaks)):
            peaks[phone] = max(peaks[phone], logits[frame, phone])
    for sound in range(count):
        peaks = costs[sound]
        top = peaks[best[starts[sound]]]
        for phone in range(len(peaks)):
            peaks[phone] = min(top - peaks[phone], MOST_SUBSTITUTION)
    pauses[count] = True
    return starts[:count], ends[:count], costs[:count], pauses[: count + 1]


def follow(sounds: Sounds, lattice: Lattice, classes: np.ndarray) -> Following:
    """`classes` is each lattice phone's column in the logits."""
    found = []
    for heard, words in _parts(sounds, lattice, classes):
        phones = slice(*np.searchsorted(lattice.words, [words.start, words.stop]))
        edges, costs, ends = _graph(
            classes[phones],
            lattice.words[phones] - words.start,
            lattice.is_first[phones],
            lattice.slots[words],
            lattice.readings[words],
        )
        path = _cheapest(edges, costs, ends, sounds.costs[heard], sounds.pauses[heard])
        kinds, owners = edges[path, 2:4].T
        found.append((kinds, np.where(owners < 0, -1, owners + words.start)))
    kinds, owners = map(np.concatenate, zip(*found, strict=True))
    owners = np.maximum.accumulate(owners)
    chosen = np.flatnonzero(marks(owners[owners >= 0], len(lattice.slots)))
    places = np.searchsorted(chosen, owners, side="right") - 1
    takes_sound = kinds <= EXTRA
    is_skipped = marks(owners[kinds == SKIP], len(lattice.slots))[chosen]
    return Following(chosen, is_skipped, places[takes_sound], kinds[takes_sound])


def _parts(sounds: Sounds, lattice: Lattice, classes: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Sounds and words that belong together, few enough that time and memory stay linear."""
    first_sound, first_phone, first_word = 0, 0, 0
    if len(sounds.costs) > PART_PHONES and len(usual := lattice.usual) > PART_PHONES:
        heard = sounds.costs.argmin(axis=1)
        places, depths = match_places(classes[usual].tolist(), heard.tolist())
        for phone in (np.flatnonzero(np.diff(lattice.slots[lattice.words[usual]])) + 1).tolist():
            sizes = phone - first_phone, places[phone] - first_sound
            is_sure = depths[phone] >= SURE_PHONES
            if (is_sure and max(sizes) > PART_PHONES) or min(sizes) > LONGEST_PART:
                word = lattice.words[usual[phone]]
                yield slice(first_sound, places[phone]), slice(first_word, word)
                first_sound, first_phone, first_word = places[phone], phone, word
    yield slice(first_sound, None), slice(first_word, len(lattice.slots))


@njit(cache=True)
def _graph(
    classes: np.ndarray,
    words: np.ndarray,
    is_first: np.ndarray,
    slots: np.ndarray,
    readings: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Edges as rows of source, target, kind, word and class; their costs; and the last nodes.

    A class is negative inside a word.

    Each phone is a node. After each word come three: in a run of skips, in a run of extra sounds,
    and in neither. Edges are in order of target, and one that takes no sound leads forward.
    """
    edges, costs = [(2, 1, EXTRA, -1, 0)], [EXTRA_START + EXTRA_EACH]

    def add(source: int, target: int, kind: int, word: int, phone: int, cost: float) -> None:
        edges.append((source, target, kind, word, phone))
        costs.append(cost)

    add(1, 1, EXTRA, -1, 0, EXTRA_EACH)
    add(2, 2, INSERT, -1, 0, INSERTION)
    add(1, 2, PASS, -1, 0, 0.0)
    # The plain nodes that end the last slot's readings, this slot's, and this word's predecessors.
    before_slot, in_slot, before = [2], [2][:0], [2]
    node, phone = 3, 0
    for word in range(len(slots)):
        if word and slots[word] != slots[word - 1]:
            before_slot, in_slot = in_slot, in_slot[:0]
        if word and (slots[word] != slots[word - 1] or readings[word] != readings[word - 1]):
            before = before_slot
        last_nodes, length, shortest = [0][:0], 0, len(classes)
        while phone < len(classes) and words[phone] == word:
            length = 1 if is_first[phone] else length + 1
            for source in before if is_first[phone] else [node - 1]:
                add(source, node, MATCH, word, classes[phone] * (1 if length == 1 else -1), 0.0)
                add(source, node, DELETE, word, 0, DELETION)
            add(node, node, INSERT, word, 0, INSERTION)
            phone += 1
            if phone == len(classes) or is_first[phone]:
                last_nodes.append(node)
                shortest = min(shortest, length)
            node += 1
        skipping, extra, plain = node, node + 1, node + 2
        for source in before:
            add(source, skipping, SKIP, word, 0, SKIP_START + SKIP_EACH * shortest)
            add(source - 2, skipping, SKIP, word, 0, SKIP_EACH * shortest)
        add(plain, extra, EXTRA, word, 0, EXTRA_START + EXTRA_EACH)
        add(extra, extra, EXTRA, word, 0, EXTRA_EACH)
        for source in last_nodes + [skipping, extra]:  # noqa: RUF005
            add(source, plain, PASS, word, 0, 0.0)
        node, before = plain + 1, [plain]
        is_last = word + 1 == len(slots) or slots[word + 1] != slots[word]
        if is_last or readings[word + 1] != readings[word]:
            in_slot.append(plain)
    return np.array(edges), np.array(costs), np.array(in_slot)


@njit(cache=True)
def _cheapest(
    edges: np.ndarray, costs: np.ndarray, ends: np.ndarray, sounds: np.ndarray, pauses: np.ndarray
) -> np.ndarray:
    """The edges of the cheapest path from node 2 to an end that takes every sound."""
    nodes = ends[-1] + 1
    taken = np.full((len(sounds) + 1, nodes), -1, np.int32)
    earlier, totals = np.full(nodes, np.inf), np.full(nodes, np.inf)
    totals[2] = 0.0
    for count in range(len(sounds) + 1):
        for edge in range(len(edges)):
            source, target, kind = edges[edge, 0], edges[edge, 1], edges[edge, 2]
            total = costs[edge] + (earlier[source] if kind <= EXTRA else totals[source])
            if kind == MATCH and count:
                total += sounds[count - 1, abs(edges[edge, 4])]
                total += PAUSE_IN_WORD if pauses[count - 1] and edges[edge, 4] < 0 else 0.0
            if total < totals[target]:
                totals[target], taken[count, target] = total, edge
        earlier, totals = totals, earlier
        totals[:] = np.inf
    node, count, path = ends[np.argmin(earlier[ends])], len(sounds), [0][:0]
    while taken[count, node] >= 0:
        edge = taken[count, node]
        path.append(edge)
        node, count = edges[edge, 0], count - (edges[edge, 2] <= EXTRA)
    return np.array(path[::-1])
