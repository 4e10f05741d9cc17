"""Names in any script, with one spelling for each."""

import unicodedata

JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
"""Persian and Sinhala need these inside words."""


def composed(name: str) -> str:
    """Return a name in Unicode's form NFC. macOS and some editors store accents separately."""
    return unicodedata.normalize("NFC", name)


def is_mark(character: str) -> bool:
    """Say whether a character only modifies a letter, as the vowel signs of Hindi and Thai do."""
    return bool(character) and (character in JOINERS or unicodedata.category(character)[0] == "M")
