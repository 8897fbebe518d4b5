"""Values that several test modules are parametrized with."""

from streamproto.rules import RULES

MODES = ["strict", "tolerant", "repair"]
# Excludes the rules for WebSockets, limits and audit mode, which have separate tests.
BODY_RULES = [name for name in RULES if not name.startswith(("steer-", "stream-id-", "limit-", "field-"))]
