"""The strategy for the text of one delta."""

from hypothesis import strategies as st

from .._generation.source import EDGE_CASE_TEXTS

# Any code point except a surrogate. In a fresh checkout `st.characters()` takes a second to build its tables,
# which fails the `too_slow` health check.
_CHARACTERS = (st.integers(0, 0x7F) | st.integers(0x80, 0xD7FF) | st.integers(0xE000, 0x10FFFF)).map(chr)

DELTA_TEXTS = st.sampled_from(EDGE_CASE_TEXTS) | st.lists(_CHARACTERS, max_size=6).map("".join)
