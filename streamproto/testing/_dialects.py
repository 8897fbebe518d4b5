"""The dialects of real servers: how each one's streams deviate from the canonical order.

Each `_rewrite_as_*` function takes the numbered events of one response in the canonical order, and returns
the events that its server sends for the same output. It does not modify its argument. To add a dialect, write
such a function and add an entry to `DIALECTS`.
"""

from collections.abc import Callable

import attrs

from ._framing import CANONICAL_FRAMING, Framing, Json, number_events, omit_fields

_TERMINAL_TYPES = ("response.completed", "response.incomplete", "response.failed")
_ITEM_ADDED = "response.output_item.added"
_ITEM_DONE = "response.output_item.done"
_PART_DONE = "response.content_part.done"


@attrs.frozen(kw_only=True)
class Dialect:
    """The behaviour of one server.

    Attributes:
        rewrite_events: Converts canonical events to this server's. The default copies the list.
        framing: Its usual SSE framing.
        item_kinds: The kinds of item that it sends, or None for all.
        has_optional_events: It may send `response.queued`, keepalives, audio and events of unknown types.
        executes_calls: It executes function calls itself, so the client is offered none.
        has_unstreamed_commentary: It sends commentary as `collapse_commentary` describes. That is separate
            from `rewrite_events`, because a caller may require all text to be in deltas.
    """

    rewrite_events: Callable[[list[Json]], list[Json]] = list
    framing: Framing = CANONICAL_FRAMING
    item_kinds: tuple[str, ...] | None = None
    has_optional_events: bool = False
    executes_calls: bool = False
    has_unstreamed_commentary: bool = False

    def supports_kind(self, item_kind: str) -> bool:
        return self.item_kinds is None or item_kind in self.item_kinds


def _map_terminal_output(event: Json, transform: Callable[[list[Json]], list[Json]]) -> Json:
    """Return a terminal `event` with `transform` applied to its output, and any other event unchanged."""
    if event["type"] not in _TERMINAL_TYPES:
        return event
    response = event["response"]
    return event | {"response": response | {"output": transform(response["output"])}}


def _build_item_events(output_index: int, added_item: Json, done_item: Json) -> list[Json]:
    return [
        {"type": _ITEM_ADDED, "output_index": output_index, "item": added_item},
        {"type": _ITEM_DONE, "output_index": output_index, "item": done_item},
    ]


# ChatGPT


def _rewrite_as_chatgpt(events: list[Json]) -> list[Json]:
    """Make the terminal output empty."""
    return [_map_terminal_output(event, lambda output: []) for event in events]


# Hermes Agent

_HERMES_OMITTED_TYPE_PARTS = ("in_progress", "content_part", "function_call_arguments")


def _rewrite_as_hermes(events: list[Json]) -> list[Json]:
    """Omit part events and argument deltas, execute each call, and list the terminal output without ids."""
    item_count = sum(event["type"] == _ITEM_ADDED for event in events)
    latest_items = {event["output_index"]: event["item"] for event in events if "item" in event}
    call_outputs: list[Json] = []
    rewritten_events: list[Json] = []
    for event in events:
        if any(type_part in event["type"] for type_part in _HERMES_OMITTED_TYPE_PARTS):
            continue
        item = event.get("item", {})
        if item.get("type") == "function_call":
            # There are no deltas, so the added item already has the arguments.
            arguments = latest_items[event["output_index"]]["arguments"]
            event = event | {"item": item | {"arguments": arguments}}
            if item["status"] == "completed":
                call_outputs.append(_build_hermes_call_output(item))
        elif event["type"] in _TERMINAL_TYPES:
            for output_index, call_output in enumerate(call_outputs, item_count):
                rewritten_events += _build_item_events(output_index, call_output, call_output)
            event = _map_terminal_output(event, lambda output: _build_hermes_output(output + call_outputs))
        rewritten_events.append(event)
    return number_events(rewritten_events)


def _build_hermes_call_output(call: Json) -> Json:
    return {
        "type": "function_call_output",
        "id": f"fco_{call['id']}",
        "status": "completed",
        "call_id": call["call_id"],
        "output": [{"type": "input_text", "text": "ok"}],
    }


def _build_hermes_output(items: list[Json]) -> list[Json]:
    """Return `items` without `id` and `status`, and with the messages last."""
    sorted_items = sorted(items, key=lambda item: item["type"] == "message")
    return [omit_fields(item, "id", "status") for item in sorted_items]


def _rewrite_as_newer_hermes(events: list[Json]) -> list[Json]:
    """Rewrite as for Hermes, and add a status event that has no sequence number."""
    rewritten_events = _rewrite_as_hermes(events)
    rewritten_events.insert(1, {"type": "hermes.status", "kind": "lifecycle", "text": "Waiting."})
    return rewritten_events


def collapse_commentary(events: list[Json]) -> list[Json]:
    """Make the first of several messages commentary, which is complete when added and has no deltas."""
    message_done_events = [
        event for event in events if event["type"] == _ITEM_DONE and event["item"]["type"] == "message"
    ]
    if len(message_done_events) < 2:
        return events
    commentary_index = message_done_events[0]["output_index"]
    commentary = message_done_events[0]["item"] | {"phase": "commentary"}
    rewritten_events: list[Json] = []
    for event in events:
        if event.get("output_index") != commentary_index:
            rewritten_events.append(event)
        elif "item" in event:
            rewritten_events.append(event | {"item": commentary})
    return rewritten_events


# Ollama


def _rewrite_as_ollama(events: list[Json]) -> list[Json]:
    """Leave a message before a call open, give its index to the call, and omit it from the output."""
    displaced_ids = _find_displaced_messages(events)

    def omit_displaced_messages(output: list[Json]) -> list[Json]:
        return [item for item in output if item["id"] not in displaced_ids.values()]

    rewritten_events: list[Json] = []
    for event in events:
        output_index = event.get("output_index")
        if output_index is None:
            rewritten_events.append(_map_terminal_output(event, omit_displaced_messages))
            continue
        if output_index in displaced_ids and event["type"].endswith(".done"):
            continue
        reused_index_count = sum(displaced_index < output_index for displaced_index in displaced_ids)
        rewritten_events.append(event | {"output_index": output_index - reused_index_count})
    return number_events(rewritten_events)


def _find_displaced_messages(events: list[Json]) -> dict[int, str]:
    """Return the ids, by index, of the messages whose next item is a function call."""
    added_items = {event["output_index"]: event["item"] for event in events if event["type"] == _ITEM_ADDED}
    event_indexes = [event.get("output_index") for event in events]
    displaced_ids: dict[int, str] = {}
    for output_index, item in added_items.items():
        next_item = added_items.get(output_index + 1, {})
        if item["type"] != "message" or next_item.get("type") != "function_call":
            continue
        # A message that overlaps the call still needs its index.
        call_start = event_indexes.index(output_index + 1)
        if output_index not in event_indexes[call_start:]:
            displaced_ids[output_index] = item["id"]
    return displaced_ids


# ogx


def _rewrite_as_ogx(events: list[Json]) -> list[Json]:
    """Omit `output_text.done`, and displace messages as Ollama does, with their parts done in the call."""
    displaced_indexes = _find_displaced_messages(events)
    parts_by_call_id: dict[str, list[Json]] = {}
    for event in events:
        if event["type"] == _ITEM_ADDED and (message_index := event["output_index"] - 1) in displaced_indexes:
            parts_by_call_id[event["item"]["id"]] = [
                part_event
                for part_event in events
                if part_event["type"] == _PART_DONE and part_event["output_index"] == message_index
            ]
    rewritten_events: list[Json] = []
    for event in _rewrite_as_ollama(events):
        if event["type"] == _ITEM_DONE:
            part_events = parts_by_call_id.get(event["item"]["id"], [])
            rewritten_events += [part | {"output_index": event["output_index"]} for part in part_events]
        if event["type"] != "response.output_text.done":
            rewritten_events.append(event)
    return number_events(rewritten_events)


# transformers serve


def _rewrite_as_transformers(events: list[Json]) -> list[Json]:
    """Send each finished call without deltas, stream reasoning without parts, and continue a message."""
    done_items = {event["output_index"]: event["item"] for event in events if event["type"] == _ITEM_DONE}
    rewritten_events: list[Json] = []
    for event in events:
        item = done_items.get(event.get("output_index"), {})
        if item.get("type") == "reasoning" and "content_part" in event["type"]:
            continue
        if item.get("type") == "function_call" and item["status"] == "completed":
            if event["type"].endswith(".delta"):
                continue
            if event["type"] == _ITEM_ADDED:
                event = event | {"item": item}
        rewritten_events.append(event)
    return number_events(_continue_last_message(rewritten_events))


def _continue_last_message(events: list[Json]) -> list[Json]:
    """If the output ends with a message, calls and a message, make the second message continue the first.

    It gets the first one's id and the last call's index, and its done events have the text of both.
    """
    indexes = [event["output_index"] for event in events if "output_index" in event]
    if events[-1]["type"] != "response.completed" or indexes != sorted(indexes):
        return events
    output = events[-1]["response"]["output"]
    message_indexes = [index for index, item in enumerate(output) if item["type"] != "function_call"][-2:]
    match [output[index] for index in message_indexes]:
        case [
            {"type": "message", "content": [{"text": first_text}]} as first_message,
            {"type": "message", "content": [{"text": _} as second_part]},
        ] if message_indexes[0] + 1 < message_indexes[1] == len(output) - 1:
            first_index, second_index = message_indexes
        case _:
            return events

    part = second_part | {"text": first_text + second_part["text"]}
    message = first_message | {"content": [part]}
    fields_by_type = {
        _ITEM_ADDED: {"item": message | {"status": "in_progress", "content": []}},
        "response.output_text.done": {"text": part["text"]},
        _PART_DONE: {"part": part},
        _ITEM_DONE: {"item": message},
    }
    merged_output = [*output[:first_index], message, *output[first_index + 1 : -1]]
    rewritten_events: list[Json] = []
    for event in events:
        if event.get("output_index") == second_index:
            event = event | {"output_index": second_index - 1} | fields_by_type.get(event["type"], {})
            if "item_id" in event:
                event["item_id"] = message["id"]
        rewritten_events.append(_map_terminal_output(event, lambda _: merged_output))
    return rewritten_events


# Perplexity


def _rewrite_as_perplexity(events: list[Json]) -> list[Json]:
    """Begin with a search that is added as a function call and done as another type, and skip numbers."""
    search_call = {
        "type": "function_call",
        "id": "fc_s",
        "call_id": "call_s",
        "name": "search_web",
        "arguments": "{}",
        "status": "completed",
    }
    search_results = {"type": "search_results", "queries": [], "results": []}
    rewritten_events = [events[0], *_build_item_events(0, search_call, search_results)]
    for event in events[1:]:
        if "output_index" in event:
            event = event | {"output_index": event["output_index"] + 1}
        rewritten_events.append(_map_terminal_output(event, lambda output: [search_results, *output]))
    # Every fourth number is skipped.
    return [event | {"sequence_number": index + index // 3} for index, event in enumerate(rewritten_events)]


# llama.cpp


def _rewrite_as_llama_cpp(events: list[Json]) -> list[Json]:
    """Omit numbers, indexes and the item ids of calls, and send all done events at the end."""
    call_ids = {event["item"]["id"]: event["item"].get("call_id") for event in events if "item" in event}
    streaming_events: list[Json] = []
    closing_events: list[Json] = []
    for event in events:
        event = omit_fields(event, "sequence_number", "output_index", "content_index")
        if "item" in event:
            event["item"] = _omit_id_of_call(event["item"])
        if "item_id" in event:
            # The events of a call refer to it by its `call_id`.
            event["item_id"] = call_ids[event["item_id"]] or event["item_id"]
        event = _map_terminal_output(event, lambda output: [_omit_id_of_call(item) for item in output])
        if event["type"].endswith(".done") or event["type"] in _TERMINAL_TYPES or event["type"] == "error":
            closing_events.append(event)
        else:
            streaming_events.append(event)
    return streaming_events + closing_events


def _omit_id_of_call(item: Json) -> Json:
    return omit_fields(item, "id") if item["type"] == "function_call" else item


# GitHub Copilot


def _rewrite_as_copilot(events: list[Json]) -> list[Json]:
    """Change every id in every event, so that only `output_index` identifies an item."""

    def change_output_ids(output: list[Json]) -> list[Json]:
        return [_add_id_suffix(item, "id", len(events)) for item in output]

    rewritten_events: list[Json] = []
    for index, event in enumerate(events):
        event = _map_terminal_output(event, change_output_ids)
        event = _add_id_suffix(event, "item_id", index)
        for field_name in ("item", "response"):
            # The terminal event has the id by which a client can continue the response.
            if field_name in event and event["type"] not in _TERMINAL_TYPES:
                event = event | {field_name: _add_id_suffix(event[field_name], "id", index)}
        rewritten_events.append(event)
    return rewritten_events


def _add_id_suffix(value: Json, id_field: str, suffix: int) -> Json:
    if id_field not in value:
        return value
    return value | {id_field: f"{value[id_field]}_{suffix}"}


CANONICAL_SERVER = "openai"

# The order affects which examples a seed draws, and they shrink toward the first entry.
DIALECTS = {
    CANONICAL_SERVER: Dialect(has_optional_events=True),
    "chatgpt": Dialect(rewrite_events=_rewrite_as_chatgpt),
    "hermes": Dialect(
        rewrite_events=_rewrite_as_hermes,
        framing=Framing(has_json_spaces=True, escapes_non_ascii=True),
        item_kinds=("message", "function_call"),
        executes_calls=True,
    ),
    "hermes-newer": Dialect(
        rewrite_events=_rewrite_as_newer_hermes,
        framing=Framing(has_json_spaces=True, escapes_non_ascii=True, untyped_events=("hermes.status",)),
        item_kinds=("message", "function_call", "summary"),
        executes_calls=True,
        has_unstreamed_commentary=True,
    ),
    "ollama": Dialect(
        rewrite_events=_rewrite_as_ollama,
        framing=Framing(sorts_keys=True),
        item_kinds=("message", "function_call", "summary"),
    ),
    "perplexity": Dialect(
        rewrite_events=_rewrite_as_perplexity, item_kinds=("message", "cited_message", "function_call")
    ),
    "llama.cpp": Dialect(
        rewrite_events=_rewrite_as_llama_cpp, item_kinds=("message", "function_call", "reasoning")
    ),
    "copilot": Dialect(rewrite_events=_rewrite_as_copilot, framing=Framing(sorts_keys=True)),
    "openrouter": Dialect(framing=Framing(has_event_lines=False, has_comments=True, has_done_marker=True)),
    "ogx": Dialect(
        rewrite_events=_rewrite_as_ogx,
        framing=Framing(has_event_lines=False),
        item_kinds=("message", "function_call"),
    ),
    "transformers": Dialect(
        rewrite_events=_rewrite_as_transformers,
        framing=Framing(has_event_lines=False),
        item_kinds=("message", "function_call", "reasoning"),
    ),
}

SERVERS = tuple(DIALECTS)
"""The servers whose dialects `streams` and `ScriptedServer` can produce. `openai` has the canonical order."""
