"""What a proxy does to the bodies that pass through it, without I/O.

filters.py      repairs and redacts a Responses stream, and keeps a background stream resumable
blocks.py       redacts an SSE stream of any API; `fragments.py` follows its values across blocks
chat_streams.py detects the end of a forwarded Chat Completions stream
bodies.py       converts and redacts complete bodies, including recordings
prefixes.py     redacts a secret that an error message has truncated
fields.py       edits a request
inputs.py       adds message types to a request, and resolves its item references
"""
