"""Generates valid and faulty streams from a `Source` of choices: Hypothesis, or a seeded random generator.

Events are built as plain dicts, with no code of the reader or the writer. The text, calls and outcome that a
stream expects come from what was drawn, so they are an independent check of both.

A seed selects a stream by the sequence of draws. Adding or reordering a draw, or the elements of a choice,
changes the streams of every seed. Hypothesis shrinks toward the first element.
"""
