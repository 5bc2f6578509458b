"""The one error that users are meant to see."""


class GpucnvError(Exception):
    """Something the user can put right. The message names the cause and the fix."""


def line_error(path: object, line: int, message: str) -> GpucnvError:
    return GpucnvError(f"{path}, line {line}: {message}")
