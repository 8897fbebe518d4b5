import gc

import pytest

from streamproto._relay.filters import create_repair_filter, create_resumable_filter
from tests.helpers.proxy import encode_responses_blocks


@pytest.mark.parametrize("create_filter", [create_repair_filter, create_resumable_filter])
def test_filter_of_completed_stream_has_no_reference_cycle(create_filter):
    body = b"".join(encode_responses_blocks("a", "b"))
    create_filter([]).feed(body)  # lazy imports create cycles
    gc.collect()
    gc.disable()
    try:
        create_filter([]).feed(body)
        assert gc.collect() == 0
    finally:
        gc.enable()
