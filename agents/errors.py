"""Errors that a person is meant to read."""


class InputError(Exception):
    """Bad input or a bad set-up. The message is one line that names the cause."""


class ToolError(Exception):
    """A tool call that cannot be carried out. The model is shown the message and may try again."""


class Cancelled(Exception):
    """Raised when the work was asked to stop and has reached a safe point to do so."""
