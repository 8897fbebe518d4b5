"""One message to an event or frame, and back. Nothing here knows the order of events."""
