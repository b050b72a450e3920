"""Policy search with no server: BM25 behind the few calls of the Typesense client that the tools make."""

import math
import re
import sys
from collections import Counter, defaultdict
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

_WORD = re.compile(r"[^\W_]+")
_HEADING = re.compile(r"^#+ .*", re.MULTILINE)
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ments?|ions?|ings?|ies|ied|ers?|ed|es|al|s|e|y)$")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be by can do does for from has have how i if in is it me my of on or our "
        "should that the their there this to was we what when which who with you your policy procedure rule",
    )
)
_HITS_PER_SOURCE = 3
_SATURATION, _LENGTH_PENALTY, _HEADING_WEIGHT = 1.2, 0.6, 0.4


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    stem = _ENDING.sub("", _ENDING.sub("", word))
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] else stem


def _terms(text: str) -> list[str]:
    return [_stem(word) for word in _WORD.findall(text.casefold()) if word not in _FILLER]


def _weights(texts: list[str]) -> dict[str, dict[int, float]]:
    """What each term adds to the BM25 score of each text."""
    counts = [Counter(_terms(text)) for text in texts]
    spread = Counter(term for count in counts for term in count)
    usual = sum(count.total() for count in counts) / len(counts) or 1
    weights: dict[str, dict[int, float]] = defaultdict(dict)
    for place, count in enumerate(counts):
        damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * count.total() / usual)
        for term, times in count.items():
            rarity = math.log(1 + (len(texts) - spread[term] + 0.5) / (spread[term] + 0.5))
            weights[term][place] = rarity * times * (_SATURATION + 1) / (times + damping)
    return dict(weights)


@lru_cache(maxsize=64)
def _index(documents: tuple[tuple[str, str], ...]) -> list[tuple[float, dict[str, dict[int, float]]]]:
    """Snippets are whole chapters, so their names and headings are scored apart from their text."""
    return [
        (1, _weights([text for _, text in documents])),
        (_HEADING_WEIGHT, _weights([" ".join(_HEADING.findall(text)) for _, text in documents])),
        (_HEADING_WEIGHT, _weights([source for source, _ in documents])),
    ]


def ranked(documents: tuple[tuple[str, str], ...], query: str) -> list[tuple[int, float]]:
    """The place and score of every (source, text), best first."""
    scores = [0.0] * len(documents)
    terms = dict.fromkeys(_terms(query))
    for share, weights in _index(documents) if documents else ():
        for term in terms:
            for place, weight in weights.get(term, {}).items():
                scores[place] += share * weight
    return sorted(enumerate(scores), key=lambda pair: -pair[1])


class _Collection:
    def __init__(self) -> None:
        self.held: list[tuple[str, str]] = []
        self.documents = SimpleNamespace(create=self._add, search=lambda _: {"found": len(self.held)})

    def _add(self, document: dict[str, Any]) -> None:
        # Each task brings the same snippets again.
        self.held.append((document["source"], sys.intern(document["text"])))

    def retrieve(self) -> None:
        """A collection exists from the moment that it is named."""


class SearchClient:
    def __init__(self, _settings: Any) -> None:
        self.collections: dict[str, _Collection] = defaultdict(_Collection)
        self.multi_search = SimpleNamespace(perform=self._search)

    def _search(self, request: dict[str, Any], common: dict[str, Any]) -> dict[str, Any]:
        documents = tuple(self.collections[common["collection"]].held)
        allowed = [part.partition(":=")[2] for part in common.get("filter_by", "").split(" || ") if part]
        groups: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for place, score in ranked(documents, " ".join(search["q"] for search in request["searches"])):
            source, text = documents[place]
            if source in allowed or not allowed:
                measures = {"text_match": round(score * 1000), "vector_distance": round(1 / (1 + score), 6)}
                groups[source].append({"document": {"source": source, "text": text}, **measures})
        best = list(groups.values())[: common["per_page"]]
        return {"results": [{"grouped_hits": [{"hits": hits[:_HITS_PER_SOURCE]} for hits in best]}]}
