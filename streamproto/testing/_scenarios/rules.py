"""The rules that only a sequence of requests, or the HTTP envelope of a reply, can violate."""

from ...rules import Rule, Severity

NO_REPLY = Rule(
    "no-reply",
    Severity.ERROR,
    "A request times out, or its connection closes before the reply.",
    "Clients hang or raise a connection error.",
)
REQUEST_REJECTED = Rule(
    "request-rejected",
    Severity.ERROR,
    "A valid request gets an error that names no unsupported feature.",
    "Every client that sends this request raises.",
)
STATUS_UNUSUAL = Rule(
    "http-status-unusual",
    Severity.WARNING,
    "The HTTP status is in the correct class, but is not the API's.",
    "Clients that compare the status, or catch one exception class of an SDK, take the wrong branch.",
)
ERROR_STATUS = Rule(
    "error-status",
    Severity.ERROR,
    "An invalid request gets an error whose HTTP status is not 4xx.",
    "The official SDKs retry after a 5xx status, and parse the error as a response after a 2xx status.",
)
ERROR_BODY = Rule(
    "error-body",
    Severity.ERROR,
    "An error has no `error` object with a `message`.",
    "Clients cannot show the cause of the error.",
)
ERROR_FIELD = Rule(
    "error-field",
    Severity.WARNING,
    "The `type`, `code` or `param` of an error is missing or wrong.",
    "Clients that recover by error code, such as by resending the history, raise instead.",
)
INVALID_REQUEST_ACCEPTED = Rule(
    "invalid-request-accepted",
    Severity.ERROR,
    "A malformed request, or one that names an unknown id, succeeds.",
    "Clients get an answer to a different request than they sent, with no error.",
)
VALIDATION_LENIENT = Rule(
    "validation-lenient",
    Severity.WARNING,
    "A well-formed request that OpenAI rejects succeeds.",
    "A client that was tested against this server fails against others.",
)
CONTENT_TYPE = Rule(
    "content-type",
    Severity.ERROR,
    "`Content-Type` has the wrong media type, or a charset other than UTF-8.",
    "EventSource clients reject the stream, and the official SDKs return text instead of an object.",
)
BODY_FORMAT = Rule(
    "body-format",
    Severity.ERROR,
    "A streamed reply has no events, or another reply or a WebSocket message is not a JSON object.",
    "Clients cannot parse the reply.",
)
EVENT_NAME_MISSING = Rule(
    "event-name-missing",
    Severity.WARNING,
    "A server-sent event has no `event` field.",
    "Clients that dispatch by event name, such as EventSource listeners, miss it.",
)
REPLY_FIELD = Rule(
    "reply-field",
    Severity.ERROR,
    "A field of a reply does not have the value that the request determines.",
    "Clients that read the field act on a wrong value.",
)
INPUT_IGNORED = Rule(
    "input-ignored",
    Severity.ERROR,
    "`input_tokens` does not grow with a part of the request.",
    "The model answers without that instruction, history or attachment, and clients get no error.",
)
SETTING_IGNORED = Rule(
    "setting-ignored",
    Severity.ERROR,
    "A setting or command is accepted, and has no effect.",
    "Clients rely on behaviour that they do not get, with no error.",
)
TEXT_CORRUPTED = Rule(
    "text-corrupted",
    Severity.ERROR,
    "Non-ASCII text is decoded with the wrong charset, replaced or removed.",
    "Users see corrupted text, and tools get corrupted arguments.",
)
USAGE_IMPLAUSIBLE = Rule(
    "usage-implausible",
    Severity.WARNING,
    "`usage` is absent, is zero, or differs between equal requests.",
    "Cost tracking is wrong, and agents compact their history at the wrong time.",
)
ID_REUSED = Rule(
    "id-reused",
    Severity.ERROR,
    "Two responses, or their items, have the same id.",
    "Clients that index by id overwrite earlier output, or continue the wrong response.",
)
STORED_COPY_DIFFERS = Rule(
    "stored-copy-differs",
    Severity.ERROR,
    "A retrieved response, input item or event differs from the original.",
    "Clients that poll or resume get different content than clients that stream.",
)
ENDPOINT_MISSING = Rule(
    "endpoint-missing",
    Severity.WARNING,
    "A response states `store` or `background`, but cannot be retrieved, deleted, resumed or cancelled.",
    "Clients that rely on the echoed setting fail at their next request.",
)
STEER_LOST = Rule(
    "steer-lost",
    Severity.ERROR,
    "A valid steer fails, or an accepted steer gets no successor.",
    "The user's correction never reaches the model.",
)

SCENARIO_RULES = tuple(value for value in list(globals().values()) if isinstance(value, Rule))
