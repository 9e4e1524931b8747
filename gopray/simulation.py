"""Errors planted in the references of correct speech, as in Parikh et al. 2025."""

import hashlib

import numpy as np
import pyarrow as pa

from gopray.columns import nest, offsets, replace_columns, unnest
from gopray.phones import PHONE_IDS, Inventory
from gopray.substitutions import Simulation

RIGHT, WRONG = 2.0, 0.0
# Where the source is rated, a phone rated lower than this is not taken to be correct speech.
LEAST_RATING = 1.5


def edit_phones(
    simulation: Simulation,
    inventory: Inventory,
    utt_id: str,
    phones: np.ndarray,
    ratings: np.ndarray,
) -> np.ndarray:
    """Seeded by the id, so that an utterance's edits do not depend on the rest of the corpus."""
    name = int.from_bytes(hashlib.blake2b(utt_id.encode(), digest_size=8).digest())
    lots = np.random.default_rng([simulation.seed, name]).random(len(phones)) / simulation.rate
    edited = phones.copy()
    for phone, substitutes in simulation.substitutions.items():
        chosen = (phones == PHONE_IDS[phone]) & (lots < 1) & ~(ratings < LEAST_RATING)
        ids = np.array([PHONE_IDS[substitute] for substitute in substitutes])
        edited[chosen] = ids[(lots[chosen] * len(ids)).astype(int)]
    # A model with one class for both phones could not be told of the edit.
    return np.where(inventory.classes(edited) == inventory.classes(phones), phones, edited)


def label_edits(batch: pa.Table) -> pa.Table:
    """`ALIGNED` rows with edited phones rated wrong, and unrated ones right."""
    phones = unnest(batch["phones"])
    ratings = np.nan_to_num(phones["human_score"].to_numpy(), nan=RIGHT)
    is_edit = phones["id"].to_numpy() != phones["spoken_id"].to_numpy()
    phones = replace_columns(phones, human_score=np.where(is_edit, WRONG, ratings))
    # Ratings of the unedited words and sentences no longer hold.
    words = _unrated(unnest(batch["words"]))
    lists = {"phones": phones, "words": words}
    nested = {name: nest(own, np.diff(offsets(batch[name]))) for name, own in lists.items()}
    return replace_columns(_unrated(batch), **nested)


def _unrated(table: pa.Table) -> pa.Table:
    names = [name for name in table.column_names if name.startswith("human_")]
    return replace_columns(table, **dict.fromkeys(names, pa.nulls(len(table))))
