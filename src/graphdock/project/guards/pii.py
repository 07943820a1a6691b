"""Personal data that a pattern can find. Every repetition is bounded, so matching is linear in the text."""

import ipaddress
import re
from collections.abc import Callable
from typing import NamedTuple

from graphdock.config.section import folded
from graphdock.project.guards.words import plain_form

# A number that is part of a longer one, a UUID or a decimal fraction is not personal data.
_BEFORE, _AFTER = r"(?<![^\W_])(?<![^\W_]-)(?<!\d[.,])", r"(?![^\W_]|-[^\W_]|[.,]\d)"
_STREETS = "Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Ln|Drive|Dr|Court|Ct|Way|Place|Pl|Square|Terrace"


class Entity(NamedTuple):
    pattern: str
    is_real: Callable[[str], bool] = bool

    def found_in(self, text: str) -> bool:
        return any(self.is_real(match[0]) for match in re.finditer(self.pattern, plain_form(text)))


def _digits(text: str) -> list[int]:
    return [int(character) for character in text if character.isdecimal()]


def _is_card(text: str) -> bool:
    backwards = _digits(text)[::-1]
    doubled = (sum(divmod(2 * digit, 10)) for digit in backwards[1::2])
    return (sum(backwards[::2]) + sum(doubled)) % 10 == 0


def _is_iban(text: str) -> bool:
    # The pattern may have taken in a short word that follows the number.
    groups = text.split()
    for code in ("".join(groups), "".join(groups[:-1])):
        if len(code) >= 15 and int("".join(str(int(sign, 36)) for sign in code[4:] + code[:4])) % 97 == 1:
            return True
    return False


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


_EMAIL = Entity(r"(?<=[\w.+%-])@(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2}")
_PHONE = Entity(
    _BEFORE + r"(?:\+[1-9](?:[ .()-]{0,2}\d){7,14}"  # international
    r"|(?:1[ .-]?)?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|[2-9]\d\d[2-9]\d{6}"  # North America
    r"|\(?0[1-9](?:[ .)-]{0,2}\d){8,9})" + _AFTER,  # a trunk prefix, as in most of Europe
    lambda text: not re.match(r"\d\d[.-]\d\d[.-]\d{4} ", text),  # a date and an hour
)
_CARD = Entity(_BEFORE + r"[2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5})" + _AFTER, _is_card)
_SSN = Entity(_BEFORE + r"(?!000|666|9)\d{3}([ .-])(?!00)\d\d\1(?!0000)\d{4}" + _AFTER)
_IBAN = Entity(r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", _is_iban)
_IP = Entity(
    _BEFORE + r"(?:(?:\d{1,3}\.){3}\d{1,3}|(?:[0-9A-Fa-f]{1,4}::?){2,7}[0-9A-Fa-f]{1,4})" + _AFTER,
    _is_address,
)
LOCATION = Entity(
    rf"\b\d{{1,5}}[A-Za-z]?,? (?:(?:[A-Z\d][\w'.]{{0,20}} ){{1,3}}(?:{_STREETS})\b"
    r"|(?i:rue|avenue|boulevard|calle) \w)"
    r"|(?:stra(?:ss|ß)e|str\.) \d|(?<![\d.])-?\d{1,2}\.\d{4,15}, ?-?\d{1,3}\.\d{4}"
)

ENTITIES = {
    "Email": _EMAIL,
    "Phone Number": _PHONE,
    "Credit Card": _CARD,
    "SSN": _SSN,
    "IBAN": _IBAN,
    "IP Address": _IP,
    "Location": LOCATION,
}
_PRESIDIO_NAMES = {"EMAIL_ADDRESS": _EMAIL, "US_SSN": _SSN, "IBAN_CODE": _IBAN}


def entity_named(name: str) -> Entity | None:
    known = {
        folded(spelling.replace(" ", "")): entity for spelling, entity in (ENTITIES | _PRESIDIO_NAMES).items()
    }
    return known.get(folded(name.replace(" ", "")))
