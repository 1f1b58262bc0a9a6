"""Keeping text within bounds."""

GAP = "\n[… {:,} characters cut …]\n"


def clip(text: str, limit: int) -> str:
    """Both ends of a text, in at most `limit` characters. A verdict comes last, so the end gets more room."""
    if len(text) <= limit:
        return text
    room = max(limit - len(GAP.format(len(text))), 0)
    head, tail = text[: room // 3], text[len(text) - room * 2 // 3 :]
    # Whole lines, unless that would give up most of the room.
    if head.rfind("\n") > len(head) // 2:
        head = head.rpartition("\n")[0]
    if 0 <= tail.find("\n") < len(tail) // 2:
        tail = tail.partition("\n")[2]
    return head + GAP.format(len(text) - len(head) - len(tail)) + tail
