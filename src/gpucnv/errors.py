"""The one error that users are meant to see."""


class GpucnvError(Exception):
    """Something the user can put right. The message names the cause and the fix."""
