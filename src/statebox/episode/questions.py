"""Telling, without a model, whether a message asks the user for something."""

import re

_LINK = re.compile(r"https?://\S+")
_SENTENCE = re.compile(r"[^.!?。！？؟\n]+[.!?。！？؟]*")
_REQUEST = re.compile(
    r"[?？؟]|\b(?:please|kindly) (?:provide|tell|give|share|confirm|send me)\b"
    r"|\b(?:I|we)(?:'ll| will)? need your\b|[请請](?:提供|告[诉訴知]|[确確][认認])",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    r"\b(?:anything|something) (?:else|more|further)\b|\bany (?:other|more|further) (?:questions?|help)\b"
    r"|[还還]有(?:什[么麼]|其他|[别別]的)",
    re.IGNORECASE,
)


def requests_in(text: str) -> list[str]:
    """The sentences that ask for something. A parting "anything else?" does not."""
    sentences = _SENTENCE.findall(_LINK.sub("", text))
    return [sentence for sentence in sentences if _REQUEST.search(sentence) and not _CLOSING.search(sentence)]
