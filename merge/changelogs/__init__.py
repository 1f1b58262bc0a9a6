"""Changelogs in Markdown, reStructuredText and plain text."""

from merge.changelogs.merging import check_headings, merge_changelogs
from merge.changelogs.reading import read
from merge.keyed.files import KeyedFormat

CHANGELOG = KeyedFormat("changelog", read, merge_changelogs, check_headings, is_prose=True)
