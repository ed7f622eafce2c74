"""The one exception that is meant for users, and making outside text safe to show them."""


class NetSentinelError(Exception):
    """A failure whose message names the cause in one line."""


def printable(text: str) -> str:
    """Text that cannot steer a terminal, or break a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
