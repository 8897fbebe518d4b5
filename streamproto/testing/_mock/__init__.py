"""The mock server's model, without I/O. `contrib.mock` serves it."""

# `validation.py` rejects an invalid request, and `model.py` writes the response to a valid one. Its text
# comes from `prompts.py`, its calls from `tools.py`, and its JSON from `instances.py`. `directives.py`
# parses the scripted failures, and `bodies.py` builds a stream that a `ResponseWriter` cannot write.
