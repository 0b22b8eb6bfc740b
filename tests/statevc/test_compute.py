"""The faster forms of convolution and attention, against torch's own."""

import torch
from helpers import error
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import conv1d, scaled_dot_product_attention

from statevc.compute.attention import Memories, long_attention
from statevc.compute.fourier import FourierConvolution


@given(st.integers(1, 300), st.sampled_from([3, 7, 11]), st.integers(1, 5), st.booleans())
def test_a_fourier_convolution_is_a_convolution(length, width, dilation, biased):
    torch.manual_seed(length)
    x, weight = torch.randn(length, 6), torch.randn(5, 6, width)
    bias = torch.randn(5) if biased else None
    expected = conv1d(x.T, weight, bias, padding="same", dilation=dilation).T
    assert error(FourierConvolution(weight, bias, torch.float32)(x, dilation), expected) < 1e-5


@given(st.integers(1, 1100))
def test_long_attention_is_attention(length):
    torch.manual_seed(length)
    inputs = torch.randn(3, 1, 2, length, 8)
    assert error(long_attention(*inputs), scaled_dot_product_attention(*inputs)) < 1e-5


@given(st.integers(0, 3))
def test_memories_follow_their_clips_when_one_leaves(row):
    torch.manual_seed(row)
    frames, queries = list(torch.randn(4, 30, 8) + 3), torch.randn(3, 2, 8)
    memories = Memories(frames, torch.float32)
    memories.replace_by_last(row)
    frames[row] = frames[-1]
    left = torch.stack(frames[:-1])
    expected = scaled_dot_product_attention(queries, left, left, scale=1)
    assert error(memories.attend(queries), expected) < 1e-5
