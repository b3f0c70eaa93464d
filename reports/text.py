"""Users' text, made safe for a terminal, a page or a file."""

from rich.text import Text


def printable(text: str) -> str:
    """Control characters would steer the terminal."""
    return "".join(it if it.isprintable() else it.encode("unicode_escape").decode() for it in text)


def plain(text: str, style: str = "") -> Text:
    """As `Text`, which Rich never reads as markup."""
    return Text(printable(text), style)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.expandtabs(2).split("\n")))
