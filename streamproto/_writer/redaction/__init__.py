"""Replaces secrets in events, bodies and text.

    redactor.py    the public class, which validates its arguments
    stream.py      the events of one response: which value each one writes, and what to send in its place
    documents.py   complete JSON data
    registry.py    finds the value at an address
values.py      the items and values of a response, and the order in which clients join them
    logprobs.py    token lists, which repeat a text
    scanner.py     one string that arrives in fragments
    json_text.py   keeps such a string valid JSON
    matching.py    finds secrets and their prefixes, with or without JSON escapes

The replacement cannot overlap any secret, so replacing never forms a new one and a single pass suffices.
"""
