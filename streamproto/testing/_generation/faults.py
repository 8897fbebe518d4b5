"""For each rule that an SSE body can violate, a function that injects that one violation into a stream.

A function either modifies the editor's events and returns None, or returns the body. The first kind is
numbered afterwards, so that an added or removed event does not violate a sequence rule too.
"""

from collections.abc import Callable

import attrs

from ... import rules
from .._framing import CANONICAL_FRAMING, Framing, Json, number_events, omit_fields
from .builders import build_lifecycle_event
from .editor import StreamEditor
from .expectation import Expectation
from .source import Source

type _InjectFunction = Callable[[StreamEditor], bytes | None]

DEFAULT_ITEM_KINDS = ("message", "function_call")
# These do not behave like the other rules: only audit mode reports the first, and the second raises in
# every mode.
OPT_IN_RULES = (rules.FIELD_MISSING, rules.LIMIT_EXCEEDED)


@attrs.frozen
class Fault:
    """How to violate one rule.

    Attributes:
        inject: The function that injects the violation.
        item_kinds: The kinds that the last item of the stream may have.
        item_count: The number of consecutive items of that kind that `inject` needs.
    """

    inject: _InjectFunction
    item_kinds: tuple[str, ...]
    item_count: int


FAULTS: dict[rules.Rule, Fault] = {}
"""The faults, in the order of their definitions."""


def inject_fault(source: Source, rule_name: str, events: list[Json]) -> tuple[bytes, Expectation]:
    """Return the body of a completed response's canonical `events` with one violation, and its result.

    If the output does not end with the items that the fault needs, drawn ones are appended.
    """
    fault = FAULTS[rules.RULES[rule_name]]
    editor = StreamEditor(source, [omit_fields(event, "sequence_number") for event in events])
    output = editor.get_terminal_output()
    streamed_indexes = {event.get("output_index") for event in events if event.get("delta")}
    if not any(
        all(
            index in streamed_indexes and output[index]["type"] == item_kind
            for index in range(len(output) - fault.item_count, len(output))
        )
        for item_kind in fault.item_kinds
    ):
        editor.append_items([source.draw_choice(fault.item_kinds)] * fault.item_count)
    return _apply_fault(editor, fault)


def draw_faulty_body(source: Source, rule_name: str) -> tuple[bytes, Expectation]:
    """Return a drawn body that violates the rule `rule_name`, and its result."""
    fault = FAULTS[rules.RULES[rule_name]]
    # An unrelated item may come first, so that the fault is not always at index 0.
    leading_kinds = source.draw_choices(DEFAULT_ITEM_KINDS, 0, 1)
    editor = StreamEditor(source, [build_lifecycle_event("created"), build_lifecycle_event("completed")])
    editor.append_items(leading_kinds + [source.draw_choice(fault.item_kinds)] * fault.item_count)
    return _apply_fault(editor, fault)


def _apply_fault(editor: StreamEditor, fault: Fault) -> tuple[bytes, Expectation]:
    body = fault.inject(editor)
    return editor.encode_body() if body is None else body, editor.expected


def _register_fault(
    rule: rules.Rule, *, item_kinds: tuple[str, ...] = DEFAULT_ITEM_KINDS, item_count: int = 1
) -> Callable[[_InjectFunction], _InjectFunction]:
    def register_function(inject: _InjectFunction) -> _InjectFunction:
        FAULTS[rule] = Fault(inject, item_kinds, item_count)
        return inject

    return register_function


@_register_fault(rules.EVENT_BEFORE_CREATED)
def _remove_created(editor: StreamEditor) -> None:
    editor.remove_event("created")


@_register_fault(rules.CREATED_TWICE)
def _repeat_created(editor: StreamEditor) -> None:
    editor.repeat_event("created", after=editor.draw_choice("created", ".delta"))


@_register_fault(rules.ITEM_NOT_ADDED)
def _remove_item_added(editor: StreamEditor) -> None:
    editor.remove_event("item.added")


@_register_fault(rules.ADDED_TWICE)
def _repeat_item_or_part_added(editor: StreamEditor) -> None:
    editor.repeat_event(editor.draw_choice("item.added", ".added"))


@_register_fault(rules.DELTA_AFTER_DONE)
def _repeat_delta_after_item_done(editor: StreamEditor) -> None:
    editor.repeat_event(".delta", after="item.done")


@_register_fault(rules.EVENT_AFTER_ITEM_DONE, item_kinds=("message",))
def _repeat_part_done_after_item_done(editor: StreamEditor) -> None:
    editor.repeat_event("part.done", after="item.done")


@_register_fault(rules.DONE_TWICE)
def _repeat_item_done(editor: StreamEditor) -> None:
    editor.repeat_event("item.done")


@_register_fault(rules.WRONG_DELTA_KIND)
def _insert_delta_of_other_type(editor: StreamEditor) -> None:
    delta_event = editor.get_event(".delta") | {"type": "response.custom_tool_call_input.delta"}
    editor.insert_event(delta_event, after=".delta")


@_register_fault(rules.ITEM_MISMATCH, item_count=2)
def _give_delta_previous_output_index(editor: StreamEditor) -> None:
    editor.update_event(".delta", output_index=editor.get_last_output_index() - 1)


@_register_fault(rules.CALL_ID_REUSED, item_kinds=("function_call",), item_count=2)
def _reuse_previous_call_id(editor: StreamEditor) -> None:
    previous_call = editor.get_terminal_output()[-2]
    editor.update_last_item(call_id=previous_call["call_id"])
    editor.expected.calls.pop()


@_register_fault(rules.COMPLETED_WHILE_OPEN)
def _remove_item_done(editor: StreamEditor) -> None:
    editor.remove_event("item.done")


@_register_fault(rules.EVENT_AFTER_TERMINAL)
def _repeat_event_after_terminal(editor: StreamEditor) -> None:
    editor.repeat_event(editor.draw_choice("response.completed", ".delta"), after="response.completed")


@_register_fault(rules.SEQUENCE_GAP)
def _remove_numbered_delta(editor: StreamEditor) -> bytes:
    events = number_events(editor.events)
    del events[editor.find_index(".delta")]
    return CANONICAL_FRAMING.encode_body(events)


@_register_fault(rules.SEQUENCE_SKIP)
def _skip_sequence_number(editor: StreamEditor) -> bytes:
    index = editor.draw_split_index()
    events = number_events(editor.events[:index]) + number_events(editor.events[index:], start=index + 1)
    return CANONICAL_FRAMING.encode_body(events)


@_register_fault(rules.SEQUENCE_REPEAT)
def _repeat_numbered_event(editor: StreamEditor) -> bytes:
    index = editor.draw_split_index()
    events = number_events(editor.events)
    events.insert(index, events[index - 1])
    return CANONICAL_FRAMING.encode_body(events)


@_register_fault(rules.INVALID_JSON)
def _insert_incomplete_json(editor: StreamEditor) -> bytes:
    return editor.encode_with_block('data: {"type":"response.out\n\n', after=".delta")


@_register_fault(rules.INVALID_FIELD)
def _insert_non_string_delta(editor: StreamEditor) -> None:
    invalid_delta = editor.draw_choice(None, 1, ["a"])
    editor.insert_event(editor.get_event(".delta") | {"delta": invalid_delta}, after=".delta")


@_register_fault(rules.TRUNCATED)
def _truncate_body(editor: StreamEditor) -> bytes:
    events = number_events(editor.events)
    prefix = events[: editor.draw_split_index()]
    sent_events, suffix = editor.draw_choice(
        (prefix, b""), (prefix, b"data: [DONE]\n\n"), (events[:-1], b'data: {"type":"resp')
    )
    editor.expect_events("truncated", sent_events)
    return CANONICAL_FRAMING.encode_body(sent_events) + suffix


@_register_fault(rules.NOT_A_STREAM)
def _replace_with_non_stream_body(editor: StreamEditor) -> bytes:
    response_body = CANONICAL_FRAMING.encode_json(editor.events[-1]["response"]).encode()
    body = editor.draw_choice(
        b'{"error":{"message":"Invalid API key.","type":"invalid_request_error"}}',
        b"<!doctype html><html><title>Bad gateway</title></html>\n",
        b'data: {"object":"chat.completion.chunk","choices":[{"delta":{"content":"a"}}]}\n\ndata: [DONE]\n\n',
        response_body,
    )
    if body != response_body:
        editor.expect_events("invalid", [])
    return body


@_register_fault(rules.SEQUENCE_MISSING)
def _omit_sequence_numbers(editor: StreamEditor) -> bytes:
    return CANONICAL_FRAMING.encode_body(editor.events)


@_register_fault(rules.SEQUENCE_START)
def _start_numbering_above_zero(editor: StreamEditor) -> bytes:
    first_number = editor.source.draw_integer(1, 9)
    return CANONICAL_FRAMING.encode_body(number_events(editor.events, first_number))


@_register_fault(rules.PART_EVENTS_MISSING, item_kinds=("message",))
def _remove_part_added(editor: StreamEditor) -> None:
    editor.remove_event("part.added")


@_register_fault(rules.DONE_MISSING, item_kinds=("message",))
def _remove_text_or_part_done(editor: StreamEditor) -> None:
    editor.remove_event(editor.draw_choice("text.done", "part.done"))


@_register_fault(rules.ID_CHANGED)
def _change_item_id_of_delta(editor: StreamEditor) -> None:
    editor.update_event(".delta", item_id="another")


@_register_fault(rules.INDEX_IRREGULAR)
def _omit_output_indexes(editor: StreamEditor) -> None:
    editor.events = [omit_fields(event, "output_index") for event in editor.events]


@_register_fault(rules.DONE_DIFFERS)
def _repeat_delta(editor: StreamEditor) -> None:
    editor.repeat_event(".delta")


@_register_fault(rules.HOSTED_ITEM_OPEN, item_kinds=("reasoning", "web_search_call"))
def _remove_hosted_item_done(editor: StreamEditor) -> None:
    editor.remove_event("item.done")


@_register_fault(rules.TERMINAL_OUTPUT_MISSING)
def _clear_terminal_output(editor: StreamEditor) -> None:
    editor.update_terminal_response(output=[])


@_register_fault(rules.TERMINAL_OUTPUT_DIFFERS, item_kinds=("message",))
def _change_terminal_text(editor: StreamEditor) -> None:
    message = editor.get_terminal_output()[-1]
    part = message["content"][0]
    changed_part = part | {"text": part["text"] + "!"}
    editor.replace_last_terminal_item(message | {"content": [changed_part]})


@_register_fault(rules.RESPONSE_DONE)
def _rename_terminal_event(editor: StreamEditor) -> None:
    editor.update_event("response.completed", type="response.done")


@_register_fault(rules.STATUS_MISMATCH)
def _change_terminal_status(editor: StreamEditor) -> None:
    status = editor.draw_choice("incomplete", "failed")
    editor.update_terminal_response(status=status)
    editor.expect_events(status, editor.events)


@_register_fault(rules.ARGUMENTS_NOT_JSON, item_kinds=("function_call",))
def _replace_arguments_with_invalid_json(editor: StreamEditor) -> None:
    # The deltas are removed, because they would differ from the new arguments.
    item_id = editor.get_event("arguments.done")["item_id"]
    editor.events = [event for event in editor.events if "delta" not in event or event["item_id"] != item_id]
    editor.update_event("arguments.done", arguments='{"q":')
    editor.update_last_item(arguments='{"q":')
    editor.expect_events("completed", editor.events)


@_register_fault(rules.EVENT_NAME_MISMATCH)
def _change_terminal_event_line(editor: StreamEditor) -> bytes:
    return editor.encode_body().replace(b"event: response.completed", b"event: response.created")


@_register_fault(rules.EMPTY_DATA)
def _insert_empty_data(editor: StreamEditor) -> bytes:
    return editor.encode_with_block("data:\n\n", after=".delta")


@_register_fault(rules.FINAL_BLANK_LINE_MISSING)
def _remove_final_line_feeds(editor: StreamEditor) -> bytes:
    removed_byte_count = editor.source.draw_integer(1, 2)
    return editor.encode_body()[:-removed_byte_count]


@_register_fault(rules.INCIDENTAL_FIELD)
def _set_string_token_count(editor: StreamEditor) -> None:
    editor.update_terminal_response(usage={"input_tokens": "12"})


@_register_fault(rules.MESSAGE_DISPLACED, item_kinds=("message",), item_count=2)
def _reuse_index_of_open_message(editor: StreamEditor) -> None:
    last_index = editor.get_last_output_index()
    previous_index = last_index - 1
    events = []
    for event in editor.events:
        output_index = event.get("output_index")
        if output_index == previous_index and event["type"].endswith(".done"):
            continue
        if output_index == last_index:
            event = event | {"output_index": previous_index}
        events.append(event)
    editor.events = events


@_register_fault(rules.ITEM_RETYPED, item_kinds=("function_call",))
def _finish_call_as_web_search(editor: StreamEditor) -> None:
    item_id = editor.get_event("item.done")["item"]["id"]
    search_item = {"type": "web_search_call", "id": item_id, "status": "completed"}
    editor.update_event("item.done", item=search_item)
    editor.replace_last_terminal_item(search_item)
    editor.expected.calls.pop()


@_register_fault(rules.MESSAGE_CONTINUED, item_kinds=("message",))
def _repeat_message_at_next_index(editor: StreamEditor) -> None:
    next_index = editor.get_last_output_index() + 1
    repeated_events = [event | {"output_index": next_index} for event in editor.get_last_item_events()]
    editor.insert_before_terminal(repeated_events)
    editor.expect_events("completed", editor.events)


@_register_fault(rules.OUTPUT_RESET)
def _discard_and_repeat_last_item(editor: StreamEditor) -> None:
    response_id = editor.get_event("created")["response"]["id"]
    reset_event = build_lifecycle_event("in_progress", response_id, output=editor.get_terminal_output()[:-1])
    editor.insert_before_terminal([reset_event, *editor.get_last_item_events()])


@_register_fault(rules.TYPE_MISSING)
def _omit_terminal_type_field(editor: StreamEditor) -> bytes:
    framing = Framing(untyped_events=("response.completed",))
    return framing.encode_body(number_events(editor.events))


@_register_fault(rules.INVALID_UTF8)
def _encode_model_as_latin_1(editor: StreamEditor) -> bytes:
    return editor.encode_body().replace(b'"model":"', b'"model":"mod\xe8le-')


@_register_fault(rules.FIELD_MISSING)
def _clear_created_at(editor: StreamEditor) -> None:
    editor.update_terminal_response(created_at=None)


@_register_fault(rules.LIMIT_EXCEEDED)
def _insert_deeply_nested_json(editor: StreamEditor) -> bytes:
    return editor.encode_with_block(f"data: {'[' * 999}\n\n", after=".delta")
