"""Sentences on what became of a patch: why it is not pushed, how to apply it, and its CI result."""

from typing import NamedTuple

from agents.journal import Patch
from bot.lifecycle import Fate
from bot.render.publication import DeliveryState

_CI = {"waiting": "Waiting for CI.", "green": "CI is green.", "red": "CI still fails."}


class Notice(NamedTuple):
    """A sentence to stress, and the text that follows it."""

    lead: str
    text: str


def unpushed_notice(patch: Patch, delivery: DeliveryState) -> Notice | None:
    """A notice that says why a patch was not pushed and how to apply it. None if there is no such reason."""
    apply = delivery.command(f"apply {patch.id}")
    if delivery.fate == Fate.PROPOSE:
        return Notice("Nothing is pushed yet.", f"To apply this patch, write {apply}.")
    if delivery.fate == Fate.HOLD:
        kept = ", and the last one stays on the branch" if delivery.commit else ""
        return Notice(
            "This patch is held back.", f"It is not proven{kept}. To push it anyway, write {apply}."
        )
    if delivery.fate == Fate.REFUSE:
        by_hand = "You can save the diff and run `git apply` on it."
        return Notice("The patch could not be published.", f"{delivery.reason} {by_hand}")
    if delivery.fate == Fate.SUGGEST:
        return Notice("The patch is offered in a review.", apply_instructions(patch, delivery))
    return None


def apply_instructions(patch: Patch, delivery: DeliveryState) -> str:
    """A sentence on how to commit a patch that is offered as suggestions, or on why Remend cannot."""
    apply = delivery.command(f"apply {patch.id}")
    return delivery.reason or (
        f"To commit the whole patch, write {apply}, or press “Apply fix” on the Remend check."
    )


def ci_sentence(delivery: DeliveryState) -> str:
    """A sentence on the CI result of the pushed commit, or "" if that is unknown."""
    return delivery.ci or _CI.get(delivery.ci_state or "", "")
