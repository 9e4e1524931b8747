import torch
from hypothesis import given
from hypothesis import strategies as st

from gopray.models.attention import attend, attend_padded
from gopray.models.packing import Packing, batches_by_length

lengths = st.lists(st.integers(1, 50), min_size=1, max_size=20)


@given(lengths, st.integers(1, 200))
def test_batches_hold_every_clip_once_within_the_budget(lengths, budget):
    batches = list(batches_by_length(lengths, budget))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= budget


@given(lengths)
def test_padding_is_undone_and_masked(lengths):
    packing, packed = Packing(lengths, torch.device("cpu")), torch.arange(sum(lengths))[:, None]
    padded, mask = packing.pad(packed)
    assert mask.sum(1).tolist() == lengths
    assert torch.equal(padded[mask], packed)
    assert torch.equal(packing.unpad(padded), packed)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4))
def test_padding_does_not_change_attention(lengths):
    torch.manual_seed(sum(lengths))
    inputs, frames = torch.randn(sum(lengths), 48), Packing(lengths, torch.device("cpu"))
    expected = attend(inputs, frames, 2, torch.float32)
    torch.testing.assert_close(attend_padded(inputs, frames, 2), expected)
