"""Writes the versions of a file as one text."""

import re


def versions(text):
    """The base, ours, theirs, and both edits, ours first.

    `«ours¦theirs»` is what each side adds in one place, and `«base¦ours¦theirs»` is an edit.
    """

    def version(index):
        def pick(found):
            base, ours, theirs = ["", *found[1].split("¦")][-3:]
            both = ours + theirs if not base else theirs if ours == base else ours
            return (base, ours, theirs, both)[index]

        return re.sub("«(.*?)»", pick, text, flags=re.DOTALL).encode()

    return [version(index) for index in range(4)]
