"""Score a passage: its cosine with the query, plus BM25 as a share of what the query could earn.

Neither part grows with the size of the collection, so one weight and one threshold serve at any size.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from forgeworks.knowledge.search.words import Stems, terms

KEYWORDS_WEIGHT = 0.4
SATURATION, LENGTH_PENALTY = 1.2, 0.5  # BM25's k1 and b
# Or, in a collection of two or three, any word that is found would look common.
IMAGINED_PASSAGES = 20
# No passage has most of the words of a long request.
WORDS_IN_A_SHORT_QUERY = 8

# How much a neighbour in the thread counts, by its distance. A reply leans on what came before it.
NEIGHBOURS_WORDS = {-2: 0.25, -1: 0.5, 1: 0.25, 2: 0.125}
NEIGHBOURS_MEANING = {-1: 0.25, 1: 0.15}
THREAD_WEIGHT = 1 / 3
NAMED_AUTHOR = 0.12
# Something is always nearest. Below this, a passage that has no word of the query is noise.
FAINTEST = 0.15


@dataclass(frozen=True)
class Word:
    stems: Stems
    passages: frozenset[int]
    weight: float


@dataclass(slots=True)
class Candidate:
    id: int
    key: str
    text: str
    author: str
    terms: str
    words: int
    thread: str | None
    position: int
    similarity: float | None = None


def rarity(found_in: int, passages: int) -> float:
    return math.log((max(passages, found_in) + IMAGINED_PASSAGES + 1) / (found_in + 0.5))


class Ranking:
    def __init__(self, query: Sequence[Word], average_words: float, candidates: Sequence[Candidate]) -> None:
        self._query = query
        self._average_words = average_words or 1
        self._candidates = candidates
        self._counts = {each.id: self._count_words(each) for each in candidates}
        self._places: dict[object, Candidate] = {
            (each.thread, each.position): each for each in candidates if each.thread
        }

    def best_first(self) -> list[tuple[float, Candidate]]:
        """A passage gains from being in the same thread as a better one. At a tie, the newer comes first."""
        scored = sorted(((self._score(each), each) for each in self._candidates), key=_order)
        best_in: dict[object, float] = {each.thread: score for score, each in reversed(scored) if each.thread}
        lifted = [
            (score + THREAD_WEIGHT * (best_in.get(each.thread, score) - score), each)
            for score, each in scored
        ]
        kept = [(score, each) for score, each in lifted if score >= FAINTEST or self._counts[each.id]]
        return sorted(kept, key=_order)

    def _score(self, candidate: Candidate) -> float:
        keywords = self._keywords(candidate)
        named = NAMED_AUTHOR * (candidate.author in self._named_authors)
        return self._meaning(candidate, keywords) + KEYWORDS_WEIGHT * keywords + named

    def _keywords(self, candidate: Candidate) -> float:
        counts = dict(self._counts[candidate.id])
        for share, neighbour in self._neighbours(candidate, NEIGHBOURS_WORDS):
            for place, count in self._counts[neighbour.id].items():
                counts[place] = counts.get(place, 0) + share * count
        earned = sum(
            self._query[place].weight * count / (count + SATURATION) for place, count in counts.items()
        )
        return earned * (1 + SATURATION) / self._within_reach

    def _meaning(self, candidate: Candidate, keywords: float) -> float:
        if (own := candidate.similarity) is None:
            return _likely_similarity(keywords)
        near = self._neighbours(candidate, NEIGHBOURS_MEANING)
        return own + sum(
            share * (each.similarity - own) for share, each in near if each.similarity is not None
        )

    def _neighbours(self, candidate: Candidate, shares: Mapping[int, float]) -> list[tuple[float, Candidate]]:
        thread, position, places = candidate.thread, candidate.position, self._places
        return [
            (share, each) for step, share in shares.items() if (each := places.get((thread, position + step)))
        ]

    def _count_words(self, candidate: Candidate) -> dict[int, float]:
        """How often it has each word of the query, by the word's place there, allowing for its length."""
        length = 1 + LENGTH_PENALTY * (candidate.words / self._average_words - 1)
        found = [(place, word) for place, word in enumerate(self._query) if candidate.id in word.passages]
        present = candidate.terms.split() if found else []
        return {place: max(map(present.count, word.stems)) / length for place, word in found}

    @cached_property
    def _within_reach(self) -> float:
        wordiness = max(1, len(self._query) / WORDS_IN_A_SHORT_QUERY)
        return sum(word.weight for word in self._query) / math.sqrt(wordiness) or 1

    @cached_property
    def _named_authors(self) -> set[str]:
        asked = {stem for word in self._query for stem in word.stems}
        return {
            author
            for author in {each.author for each in self._candidates}
            if asked.intersection(terms(author))
        }


def _likely_similarity(keywords: float) -> float:
    """So that a passage with no vector yet competes with those that have one."""
    return 0.2 + 0.4 * keywords


def _order(scored: tuple[float, Candidate]) -> tuple[float, int]:
    return -scored[0], -scored[1].id
