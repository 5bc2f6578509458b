"""Telling a URL from a path, and refusing one that cannot be used. The command line imports this early."""

import re

from gpucnv.errors import GpucnvError

# One slash is enough, because a Path leaves only one.
URL = re.compile(r"(?P<scheme>[A-Za-z][\w+]+(::\w+)*):/+(?P<rest>.*)")
# A user, a password (which may hold slashes), or a query.
_SECRET = re.compile(r"\w\w:/+([^/]*@|[^/]*:.*@|.*\?)")


def is_url(place: object) -> bool:
    return bool(URL.match(str(place)))


def refuse_secrets(*values: object) -> None:
    """What is refused before its first use cannot reach a record or a message."""
    if any(_SECRET.search(str(value)) for value in values):
        raise GpucnvError(
            "A URL or address with a user, a password or a query is not accepted, since it would be kept in "
            "records and logs. Leave that part out, and give credentials in the environment."
        )


def refuse_urls(*values: object) -> None:
    """For what must be on this machine. Values that are not paths pass."""
    for value in values:
        if (isinstance(value, str) or hasattr(value, "parts")) and (url := URL.match(str(value))):
            refuse_secrets(value)
            raise GpucnvError(
                f"{url['scheme']}://{url['rest']} is a URL, and only cohort stores and --work can be. "
                "Give a local path."
            )
