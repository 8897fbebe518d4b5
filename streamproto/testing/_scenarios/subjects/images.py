"""Scenarios for image input."""

from ..actions import Steps
from ..client import Client
from ..prompts import (
    build_message,
    check_input_growth,
)
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()

# A blue PNG image of 64 by 64 pixels.
_IMAGE_URL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQMAAACQp+OdAAAAA1BMVEUAAP+KeNJXAAAAD0"
    "lEQVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC"
)
_QUESTION = {"type": "input_text", "text": "Name the colour of the image in one word."}


@GROUP.add_scenario("image-input", "An image in a data URL reaches the model.")
def check_image_input(client: Client) -> Steps[None]:
    image = {"type": "input_image", "image_url": _IMAGE_URL, "detail": "low"}
    message = build_message("user", [_QUESTION, image])
    exchange = yield from client.create_response([message], keywords=["image", "vision", "multimodal"])
    baseline = yield from client.create_response([build_message("user", [_QUESTION])])
    check_input_growth(client, "the image", baseline, exchange, min_growth=1)
