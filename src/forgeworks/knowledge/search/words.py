"""Text as the index sees it: each word by its Portuguese and its English stem, without accents."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

Stems = tuple[str, ...]

LONGEST_WORD = 64
MOST_QUERY_WORDS = 32
LONGEST_QUERY = 10_000
WORD = re.compile(r"[^\W_]+")
HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
ACCENT = re.compile("[\u0300-\u036f]")
# The stemmer knows these endings only with the accents that people in a hurry leave out.
ACCENTED_ENDINGS = {
    "cao": "ção",
    "coes": "ções",
    "encia": "ência",
    "encias": "ências",
    "avel": "ável",
    "ivel": "ível",
}
ENDING = re.compile(f"({'|'.join(ACCENTED_ENDINGS)})$")
STOP_WORDS = frozenset(
    WORD.findall("""
    a about above after again against all also am an and any are as at be because been before being below between
    both but by can could d did do does doing don down during each few for from further had has have having he her
    here hers herself him himself his how i if in into is it its itself just ll m me might more most my myself no
    nor not now of off on once only or other our ours out over own please re s same she should so some such t than
    that the their theirs them themselves then there these they this those through to too under until up ve very
    was we were what when where which while who whom whose why will with would you your yours yourself

    ao aos aquela aquelas aquele aqueles aqui aquilo as ate cada com como da das de dela delas dele deles depois
    dessa dessas desse desses desta deste do dos e ela elas ele eles em entre era eram essa essas esse esses esta
    estao estas estava este estes estou eu foi foram ha isso isto ja la lhe lhes mais mas me mesmo meu meus minha
    minhas muito na nao nas nem nessa nesse nesta neste no nos nossa nossas nosso nossos num numa o onde os ou para
    pela pelas pelo pelos pode podem por porque pra pro quais qual quando quanta quantas quanto quantos que quem sao
    se seja sem ser sera seu seus so sobre sua suas tambem te tem tenho ter teu tinha tu tua um uma umas uns voce voces
    """)
)


def words(text: str) -> list[str]:
    """The words that carry meaning. A name in camel case counts whole and by its parts."""
    found = []
    for word in WORD.findall(unicodedata.normalize("NFKC", text)):
        parts = HUMP.split(word)
        found += [word, *parts] if len(parts) > 1 else parts
    return [word for word in map(_plain, found) if word and word not in STOP_WORDS]


@lru_cache(maxsize=20_000)
def stems(word: str) -> Stems:
    accented = ENDING.sub(lambda ending: ACCENTED_ENDINGS[ending[0]], word)
    return tuple(sorted({_plain(_stemmer("portuguese")(accented)), _stemmer("english")(word)}))


def terms(text: str) -> list[str]:
    return [stem for word in words(text) for stem in stems(word)]


def query_words(query: str) -> list[Stems]:
    return list(dict.fromkeys(map(stems, words(query[:LONGEST_QUERY]))))[:MOST_QUERY_WORDS]


def _plain(word: str) -> str:
    return (word.lower() if word.isascii() else _without_accents(word.casefold()))[:LONGEST_WORD]


def _without_accents(word: str) -> str:
    return "".join(
        WORD.findall(unicodedata.normalize("NFC", ACCENT.sub("", unicodedata.normalize("NFD", word))))
    )


@cache
def _stemmer(language: str) -> Callable[[str], str]:
    from Stemmer import Stemmer  # type: ignore[import-not-found]

    stem: Callable[[str], str] = Stemmer(language, maxCacheSize=0).stemWord
    return stem
