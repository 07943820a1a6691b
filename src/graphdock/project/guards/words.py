"""Word lists. Matching ignores case, accents, width and invisible characters, and is linear in the text."""

import re
import unicodedata
from collections.abc import Iterable

# Scripts that are written without spaces match character by character.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[^\W_{_UNSPACED}]+|[^\s_*`]")
_UNSEEN = re.compile("[\u00ad\u0300-\u036f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")


def plain_form(text: str) -> str:
    if text.isascii():
        return text
    bare = _UNSEEN.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).replace("\u2019", "'")


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(plain_form(text).casefold())


class WordList:
    """Whole words and phrases."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._phrases = {tuple(tokens(entry)) for entry in entries} - {()}
        self._lengths: dict[str, set[int]] = {}
        for phrase in self._phrases:
            self._lengths.setdefault(phrase[0], set()).add(len(phrase))

    def found_in(self, text: str) -> bool:
        words = tokens(text)
        return not self._lengths.keys().isdisjoint(words) and any(
            tuple(words[start : start + length]) in self._phrases
            for start, word in enumerate(words)
            for length in self._lengths.get(word, ())
        )
