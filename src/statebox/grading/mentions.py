"""Whether a reply mentions a word, phrase or number."""

import re
import unicodedata
from collections.abc import Sequence

# Scripts in which a word may touch the next: Thai, Lao, Tibetan, Burmese, Khmer, and CJK with Hangul.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ua4cf\uac00-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]"
)
_NUMBER = re.compile(r"(?<![\d.])(?<!\d,)(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?(?![.,]?\d)")
_DIGIT_GROUP = re.compile(r"\d[-.,:/]\d")
_SIGNED = re.compile(r"(?:(?<![a-z0-9])-[$€£¥]?|[$€£¥]-|(?:^|[\s$€£¥(])\.)$")
_ID = re.compile(r"[a-z]-*\d+$")
_CODES = "usd|eur|gbp|jpy|cny|rmb|twd|ntd|hkd|cad|aud|chf|inr"
_CURRENCY = re.compile(rf"(?<![a-z])({_CODES})(?=\d)|(?<=\d)({_CODES})(?![a-z])")
_PLAIN = str.maketrans(
    "\u2010\u2011\u2012\u2013\u2212\u2018\u2019\u201c\u201d", "-----''\"\"", "*`\u00ad\u200b"
)
_HAN_DIGITS = frozenset("零〇一二两兩三四五六七八九十百千万萬亿億")


def unmentioned(phrases: Sequence[str], said: Sequence[str]) -> list[str]:
    """Letter case, width, emphasis marks, thousands commas and a decimal's trailing zeros do not count."""
    replies = [_normal(text) for text in said] if phrases else []
    return [phrase for phrase in phrases if not any(_holds(reply, _normal(phrase)) for reply in replies)]


def _holds(reply: str, phrase: str) -> bool:
    if not phrase:  # It was all emphasis marks, which every reply would hold.
        return False
    is_amount, is_id = re.match(r"[$€£¥]?\d", phrase), _ID.search(phrase)
    start = reply.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        if _is_boundary(reply, start) and _is_boundary(reply, end):
            is_other_number = is_amount and _SIGNED.search(reply, max(0, start - 3), start)
            is_longer_id = is_id and re.match("-[a-z](?![a-z])", reply[end : end + 3])
            if not (is_other_number or is_longer_id):
                return True
        start = reply.find(phrase, start + 1)
    return False


def _normal(text: str) -> str:
    # A full-width comma separates items, never thousands.
    folded = unicodedata.normalize("NFKC", text.replace("，", ", ")).casefold().translate(_PLAIN)
    return _NUMBER.sub(_plain_number, " ".join(_CURRENCY.sub(r" \1\2 ", folded).split()))


def _plain_number(match: re.Match[str]) -> str:
    return match[1].replace(",", "") + (match[2] or "").rstrip("0").rstrip(".")


def _is_boundary(text: str, at: int) -> bool:
    if at in (0, len(text)):
        return True
    if any(start >= 0 and _DIGIT_GROUP.match(text, start) for start in (at - 1, at - 2)):
        return False
    left, right = text[at - 1], text[at]
    return not (_joins(left) and _joins(right)) and not _HAN_DIGITS.issuperset((left, right))


def _joins(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" and not _UNSPACED.match(character)
