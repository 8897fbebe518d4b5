"""Serves a Responses request from a Chat Completions server.

    request    opening.py ─► request.py ─► tools.py, messages.py ─► content.py
    response   body.py ─► chunks.py ─► answer.py ─┬► text.py ─► annotations.py, logprobs.py
                                                  └► calls.py ─► call_writers.py, builtin_writers.py

Nothing is stored between requests. What the upstream needs back in the next turn travels in the
`encrypted_content` of a reasoning item (`reasoning_state.py`).
"""
