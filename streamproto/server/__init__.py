"""The server side of the protocol, without I/O and without a model.

`ServerConnection` serves one WebSocket, and `ResponseStore` serves HTTP requests. Both validate a request,
compute the history that the model should see, and return a `Job`. The application runs its model, writes the
output to the job's `ResponseWriter`, and sends the events.

Lanes
-----

A lane is the queue of `response.create` frames that share a `stream_id`; frames without one share the default
lane. A lane runs one response at a time, and lanes run concurrently. A client matches the replies on a lane
to its requests by their order alone, so the error for a rejected create is queued like the create itself.

Jobs and responses
------------------

A create becomes a job when it is first on its lane, the lane is free and the connection is below its limit of
running responses. Only then is it validated, because its parent may be the response that ran before it. The
connection then has a record of the response, which moves through these states:

    running ──► cached ──► retired ──► evicted

    running   Its writer has not ended. It accepts steers, injects and interrupts.
    cached    It has ended, and is the latest response of its lane. Unless it failed, it accepts steers and
              can be continued, even with `store: false`.
    retired   Another response has begun on its lane, or a continuation of it was rejected. The record
              remains so that a late frame gets `response_already_completed`, not `response_not_found`.
    evicted   The record was removed to free memory. This can also happen to a cached response, but never
              to one that is running or has queued steers.

Stored responses
----------------

A response is stored unless its request has `store: false`. Any later request can then continue it with
`previous_response_id`, or refer to its output items by id. A `ResponseStore` retains the histories and items,
and may be shared by HTTP requests and any number of connections. A connection without a store retains its
own. A history is an immutable linked list, so a continuation adds nodes and copies nothing.

Steers
------

A steer is more user input for a running or cached response, its target. Once accepted, it is queued on the
target's record until it is committed to the input of the next response, or fails:

    queued ──► committed   The target has ended. An automatic successor begins ahead of the lane's queue,
       │           ▲       unless the first create there continues the target and takes the steers instead.
       ├──────► pending    The target ended with calls for the client. The steer waits for the create that
       │           ▼       has their outputs.
       └──────► failed     The target failed, its successor could not begin, or the application rejected
                           the steer. The reply returns the input to the client.
"""

# The owners of the state:
#
#     _scheduler.py    each lane's queue
#     _registry.py     one connection's response records (`_records.py`), their steers, and its memory budget
#     _store.py        the stored histories, and the store's memory budget
#     _references.py   the output items of a store or a registry
#     _history.py      the reference counts of history nodes, each of which has a call index (`_calls.py`)
#
# `_connection.py` validates arguments and dispatches frames. `_commands.py` applies a steer, inject or
# interrupt to the registry. `_requests.py` validates requests and `_replies.py` builds events.
#
# `contrib.asgi` keeps stored responses in storage that needs I/O. `_deferred.py` is the store for that,
# `_turns.py` has the stored form of a history, and `_resources.py` builds the bodies of the other endpoints.

from ._connection import ServerConnection
from ._errors import RequestRefused
from ._job import Job
from ._store import ResponseStore

__all__ = ["Job", "RequestRefused", "ResponseStore", "ServerConnection"]
