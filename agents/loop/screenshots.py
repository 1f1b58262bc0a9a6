"""Which screenshots a model is shown."""

from collections.abc import Iterable, Sequence

from agents.journal import Message, Run
from agents.model import Model
from agents.text.hashes import short_hash


def to_show(images: Iterable[str], run: Run, model: Model, refused: Sequence[str] = ()) -> list[str]:
    """Return the image URLs to send to the model: none if it has no vision, and none that it has refused."""
    steps = (step for step in run.steps.values() if step.model == model.name)
    barred = {*refused, *(each for step in steps for each in step.refused_images)}
    return [url for url in images if model.sees and _image_hash(url) not in barred]


def digests_in(messages: list[Message]) -> list[str]:
    """Return the hash of each image in these chat messages."""
    hashes = []
    for message in messages:
        content = message.get("content")
        if isinstance(content, list):
            hashes += [_image_hash(part["image_url"]["url"]) for part in content if "image_url" in part]
    return hashes


def _image_hash(image: str) -> str:
    """Return the short hash by which a step records a refused image URL."""
    return short_hash(image, 12)
