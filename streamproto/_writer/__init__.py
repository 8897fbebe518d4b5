"""Produces conforming events, for `ResponseWriter` and for repair.

    writer.py          the public class, which passes each call to one of the next five modules
    lifecycle.py       the response object, its start and its endings
    items.py           the open items, and the text that is being written
    calls.py           function calls and custom tool calls
    item_objects.py    items that the caller passes as objects
    forwarding.py      events that the caller passes; `relay.py` keeps an edited stream consistent
    emitter.py         numbers each event, and checks it with a state machine
    redaction/         `Redactor`, which edits the events of any source

No module here has ordering rules of its own. Each asks the emitter's machine what is open.
"""
