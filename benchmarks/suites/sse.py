"""Times SSE decoding without JSON parsing, against the fastest of five other decoders."""

from collections.abc import Callable, Iterable, Iterator

import assel
import httpx
import httpx2
import httpx_sse
import sseclient
from openai._streaming import SSEDecoder

from streamproto.sse import Decoder

from ..contenders import bind_input, build_httpx2_response, build_httpx_response
from ..inputs.streams import Stream, SuiteInput, build_chunking_cases
from ..results import Row
from ..timing import Contender, time_contenders


def _is_expected_block_count(stream: Stream, block_count: int) -> bool:
    """A body may have more blocks than events, because of `[DONE]` and keep-alive blocks."""
    return block_count == len(Decoder().feed(stream.body)) and block_count >= len(stream)


def _create_pull_decoder[Response](
    name: str,
    iter_blocks: Callable[[Response], Iterable[object]],
    build_response: Callable[[Stream], Response],
) -> Contender[Stream]:
    """Return a contender for a decoder that reads from the HTTP response itself."""

    def count_blocks(response: Response) -> int:
        block_count = 0
        for _ in iter_blocks(response):
            block_count += 1
        return block_count

    return Contender(name, bind_input(count_blocks, build_response), _is_expected_block_count)


def _create_push_decoder(
    name: str, create_feed: Callable[[], Callable[[bytes], Iterable[object]]]
) -> Contender[Stream]:
    """Return a contender for a sans-IO decoder, which is fed each chunk."""

    def iter_blocks(response: httpx.Response) -> Iterator[object]:
        feed = create_feed()
        for chunk in response.iter_bytes():
            yield from feed(chunk)

    return _create_pull_decoder(name, iter_blocks, build_httpx_response)


def _iter_httpx_sse_blocks(response: httpx.Response) -> Iterable[object]:
    blocks: Iterable[object] = httpx_sse.EventSource(response).iter_sse()
    return blocks


def _iter_sseclient_blocks(response: httpx.Response) -> Iterable[object]:
    blocks: Iterable[object] = sseclient.SSEClient(response.iter_bytes()).events()
    return blocks


def _iter_sdk_blocks(response: httpx.Response) -> Iterable[object]:
    return SSEDecoder().iter_bytes(response.iter_bytes())


_DECODER = _create_push_decoder("`sse.Decoder`", lambda: Decoder().feed)
_BASELINES = (
    _create_pull_decoder("httpx-sse", _iter_httpx_sse_blocks, build_httpx_response),
    _create_pull_decoder("httpx2", httpx2.EventSource, build_httpx2_response),
    _create_push_decoder("assel", lambda: assel.Parser().receive_bytes),
    _create_pull_decoder("sseclient-py", _iter_sseclient_blocks, build_httpx_response),
    _create_pull_decoder("the SDK's decoder", _iter_sdk_blocks, build_httpx_response),
)


def _is_supported_by_baselines(stream: Stream) -> bool:
    return all(baseline.supports_input(stream) for baseline in _BASELINES)


def measure_sse(suite_input: SuiteInput) -> Iterator[Row]:
    workloads = {
        "SSE alone, agent turn": suite_input.agent_turns,
        "SSE alone, short and long": suite_input.short_streams + suite_input.long_streams,
    }
    for work, all_streams in workloads.items():
        streams = list(filter(_is_supported_by_baselines, all_streams))
        if not streams:
            continue
        for case, inputs in build_chunking_cases(streams).items():
            entries = [(contender, inputs) for contender in (_DECODER, *_BASELINES)]
            seconds, *baseline_times = time_contenders(entries, suite_input.round_count)
            fastest_seconds = min(baseline_times)
            fastest_baseline = _BASELINES[baseline_times.index(fastest_seconds)]
            yield Row(work, case, fastest_baseline.name, seconds, fastest_seconds, is_minor=True)
