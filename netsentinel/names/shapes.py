"""What a name looks like: a host's, an address written out, or data on its way through a DNS tunnel."""

import numpy as np

from netsentinel.compiled import Array, helper

LONG_NAME = 100  # an IPv6 reverse look-up has 72 characters, and the names that clouds make up seldom more
ODD_BYTES = 4  # a slip such as "http://" has three
MIN_RUN = 12  # shorter runs of letters and digits are abbreviations and serial numbers
WORDLESS_RUN = 32  # longer than the words that people run together
MAX_ENCODED = 40  # content networks and trackers put a hash in a host name, at most a SHA-1 in hex
MAX_ENCODED_FOR_DATA = 15  # eight bytes in hex are about the least that a tunnel's poll can carry

NULL, FIRST_PRIVATE_TYPE = 10, 0xFF00  # no ordinary client asks for these
DATA_TYPES = (5, 15, 16, 25, 33, 255)  # CNAME, MX, TXT, KEY, SRV and ANY: their answers have room for data

ODD, BREAK, DIGIT, VOWEL, CONSONANT = range(5)
CLASSES = np.zeros(256, np.uint8)
for _class, _members in enumerate((b".-_", b"0123456789", b"aeiouy", b"bcdfghjklmnpqrstvwxz"), BREAK):
    CLASSES[list(_members)] = _class
DOT, COLON = b".:"


@helper
def is_address(text: Array) -> bool:
    """Or empty. No host name has a colon, or only digits."""
    numeric = True
    for character in text:
        if character == COLON:
            return True
        numeric &= character == DOT or CLASSES[character] == DIGIT
    return numeric


@helper
def _is_encoded(length: int, vowels: int, digits: int) -> bool:
    """Words are two fifths vowels. Hex, base32 and base64 are under a fifth, and over an eighth digits."""
    return length >= WORDLESS_RUN or (length >= MIN_RUN and (4 * vowels <= length or 8 * digits > length))


@helper
def looks_like_data(text: Array, query_type: int) -> bool:
    if len(text) >= LONG_NAME or query_type == NULL or query_type >= FIRST_PRIVATE_TYPE:
        return True
    odd = encoded = length = vowels = digits = 0
    for at in range(len(text) + 1):
        kind = CLASSES[text[at] if at < len(text) else DOT]
        if kind == BREAK:
            encoded += length if _is_encoded(length, vowels, digits) else 0
            length = vowels = digits = 0
        else:
            length, odd = length + 1, odd + (kind == ODD)
            vowels, digits = vowels + (kind == VOWEL), digits + (kind == DIGIT)
    return odd >= ODD_BYTES or encoded > (MAX_ENCODED_FOR_DATA if query_type in DATA_TYPES else MAX_ENCODED)
