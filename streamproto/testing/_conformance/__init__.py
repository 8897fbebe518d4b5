"""Checks a response against the API's schema and against its request. The readers check the event order.

api.py          `check_conformance` and `assert_conforms`
checker.py      runs the checks below on one response
schema.py       types, enumerations and required fields, from the tables in `enumerations.py`
snapshots.py    usage, timestamps, statuses, and fields that must not change
tools.py        calls against the request's tools and `tool_choice`
output.py       the text format and the token limit
echo.py         the settings that a response repeats
"""
