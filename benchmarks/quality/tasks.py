"""How each kind of file goes into the index, and how its queries are asked. Nothing here ranks."""

from contextlib import suppress
from datetime import UTC, datetime

from benchmarks.quality.scores import hit_at, recall_at
from forgeworks.guards.access.roles import OPERATOR
from forgeworks.knowledge.search.entries import EVERYONE, Entry
from forgeworks.knowledge.skills.selection import SKILLS, select_skills, skill_entry

DATE_FORMATS = ("%I:%M %p on %d %B, %Y", "%Y-%m-%d")


class Retrieval:
    measures = (("recall@10", recall_at(10)), ("hit@5", hit_at(5)))

    async def load(self, index, documents):
        await index.put("documents", *map(_entry, documents))

    async def ask(self, index, text, _keys):
        return [hit.key for hit in (await index.search(OPERATOR, "documents", text, limit=10)).hits]


class Skills:
    measures = (("top-1", hit_at(1)), ("top-3", hit_at(3)))

    async def load(self, index, documents):
        """A skill's id is its name."""
        entries = [
            skill_entry(str(each["id"]), str(each["id"]), each["text"], EVERYONE) for each in documents
        ]
        await index.put(SKILLS, *entries)

    async def ask(self, index, text, keys):
        return (await select_skills(index, OPERATOR, text, among=keys)).keys


TASKS = {"retrieval": Retrieval(), "skills": Skills()}


def _entry(document):
    author, session = document.get("speaker") or "", document.get("session")
    thread = None if session is None else str(session)
    return Entry(
        str(document["id"]),
        document["text"],
        EVERYONE,
        author=author,
        at=_moment(document.get("date")),
        thread=thread,
    )


def _moment(date):
    for shape in DATE_FORMATS:
        with suppress(ValueError, TypeError):
            return datetime.strptime(date, shape).replace(tzinfo=UTC).timestamp()
    return None
