"""Time searches of a large index: `python -m benchmarks.search [--passages N]`.

The text is made up, with words as unevenly common as in a language. So are the stored vectors, since the model
would take an hour to make them and their values do not change the time. Each query does go through the model.
"""

import argparse
import itertools
import json
import os
import random
import time
from statistics import quantiles

import psutil
import sqlalchemy as sa
import uvloop

from benchmarks.quality.bench import fresh_index, wait_for_vectors
from forgeworks.guards.access.roles import OPERATOR, Role
from forgeworks.knowledge.search.cutting import cut
from forgeworks.knowledge.search.entries import Audience, Entry
from forgeworks.knowledge.search.model import identify
from forgeworks.knowledge.search.tables import passages, vectors
from forgeworks.knowledge.search.vectors import WINDOW_CHARACTERS

COLLECTION = "library"
PROJECTS, THREAD_LENGTH, QUERIES = 20, 25, 300
SYLLABLES = [consonant + vowel for consonant in "bcdfglmnprstv" for vowel in "aeiou"]
STOP_WORDS = ("the", "of", "and", "to", "de", "que", "em", "para")


class Language:
    """Zipf's law over 50,000 words, less the head that a stop list takes: the commonest is in one passage of six."""

    def __init__(self):
        self.chance = random.Random(1)
        self._words = ["".join(self.chance.choices(SYLLABLES, k=3)) + "n" for _ in range(50_000)]
        self._weights = list(itertools.accumulate(1 / (rank + 30) for rank in range(len(self._words))))

    def text(self, length):
        words = self.chance.choices(self._words, cum_weights=self._weights, k=length - length // 3)
        words += self.chance.choices(STOP_WORDS, k=length // 3)
        return " ".join(self.chance.sample(words, length))


async def fill(home, index, language, count):
    projects = [await home.projects.add(OPERATOR, f"project{number}", None) for number in range(PROJECTS)]
    for thread, numbers in itertools.groupby(range(count), lambda number: number // THREAD_LENGTH):
        audience = Audience(projects[thread % PROJECTS].id)
        entries = [Entry(str(number), language.text(60), audience, thread=str(thread)) for number in numbers]
        await index.put(COLLECTION, *entries)


async def invent_vectors(database, folder, chance):
    model, width = identify(folder), json.loads((folder / "config.json").read_text())["hidden_size"]
    rows = [
        {
            "passage_id": number,
            "model": model,
            "packed": chance.randbytes(width * len(cut(text, WINDOW_CHARACTERS))),
        }
        for number, text in await database.all(sa.select(passages.c.id, passages.c.text))
    ]
    await database.execute(vectors.insert(), rows)


async def member_of_one_project(home):
    await home.people.create(OPERATOR, "member")
    await home.projects.grant(OPERATOR, "member", "project0", Role.OBSERVER)
    return await home.people.named("member")


async def time_searches(label, index, person, queries):
    times = []
    for query in queries:
        start = time.perf_counter()
        found = await index.search(person, COLLECTION, query)
        times.append(1_000 * (time.perf_counter() - start))
        assert found.by_meaning or index.meaning.model.is_off, found.notice
    cuts = quantiles(times, n=100)
    print(f"{label:48} p50 {cuts[49]:5.1f} ms  p95 {cuts[94]:5.1f} ms")


async def measure(count):
    language = Language()

    def queries(shortest, longest):
        return [language.text(language.chance.randint(shortest, longest)) for _ in range(QUERIES)]

    async with fresh_index() as (home, index):
        await fill(home, index, language, count)
        if not index.meaning.model.is_off:
            await invent_vectors(home.database, index.meaning.model.folder, language.chance)
        start = time.perf_counter()
        await wait_for_vectors(index)
        print(f"{count:,} passages; the model and the vectors load in {time.perf_counter() - start:.1f} s")
        await time_searches("2 to 12 words, all in reach", index, OPERATOR, queries(2, 12))
        await time_searches(
            "2 to 12 words, a twentieth in reach", index, await member_of_one_project(home), queries(2, 12)
        )
        await time_searches("40 words, all in reach", index, OPERATOR, queries(40, 40))
        memory = sum(child.memory_info().rss for child in psutil.Process().children())
        print(f"The embedder holds {memory / 2**20:.0f} MiB. Load average {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.search", description=__doc__)
    parser.add_argument("--passages", type=int, default=100_000)
    uvloop.run(measure(parser.parse_args().passages))
