"""The log's own guarantees, on both databases."""

import asyncio
import random
from contextlib import asynccontextmanager

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

import forgeworks.app  # noqa: F401  (declares every table)
from forgeworks.core.database import Database, metadata
from forgeworks.core.events.chain import check_chain
from forgeworks.core.events.event import TextDelta
from forgeworks.core.events.log import EventLog, Stream, Superseded
from forgeworks.core.migrations import migrate
from forgeworks.core.redaction import Redactor
from forgeworks.core.settings import Settings
from forgeworks.sessions import events
from forgeworks.sessions.standing import Standing
from tests.support.database import run_sql


@asynccontextmanager
async def opened(home, environment):
    database = Database(Settings(home=home, database_url=environment.get("FORGEWORKS_DATABASE_URL")))
    migrate(database)
    try:
        yield database, EventLog(database, Redactor(), projection=lambda *_arguments: None)
    finally:
        await database.close()


def can_be_declared(name, *_):
    """The inverted index is each database's own, and SQLAlchemy has no way to describe it."""
    return not (name or "").startswith("search_terms")


def test_the_migrations_build_exactly_the_declared_tables(tmp_path, database):
    async def differences():
        async with opened(tmp_path, database) as (store, _log):
            with store.transaction() as connection:
                context = MigrationContext.configure(connection, opts={"include_name": can_be_declared})
                return compare_metadata(context, metadata)

    assert asyncio.run(differences()) == []


def test_two_writers_and_a_slow_follower_agree_on_one_gapless_order(tmp_path, database):
    chance = random.Random(1)

    async def write(log, stream, name):
        for number in range(30):
            await log.append(
                stream, *(TextDelta(text=f"{name}{number}") for _each in range(chance.randint(1, 40)))
            )

    async def scenario():
        async with opened(tmp_path, database) as (store, log), opened(tmp_path, database) as (_store, other):
            stream = await store.write(lambda transaction: log.create(transaction, "s", "a"))
            following = log.follow("s", 0)
            followed = await anext(following)
            await asyncio.gather(write(log, stream, "a"), write(log, stream, "b"), write(other, stream, "c"))
            check = await check_chain(store, "s")
            while len(followed) < check.events:
                followed += await anext(following)
            await following.aclose()
            assert check.intact and check.events > 1_000
            assert [entry.seq for entry in followed] == list(range(1, check.events + 1))
            assert followed == [entry async for entry in log.replay("s")]

    asyncio.run(scenario())


def test_a_former_owner_cannot_append_and_does_not_fail_its_neighbours_in_the_commit(tmp_path, database):
    async def scenario():
        async with opened(tmp_path, database) as (store, log):
            stale = await store.write(lambda transaction: log.create(transaction, "s", "a"))
            await log.claim("s", "b")
            writers = [Stream("s", 2), stale, Stream("s", 2)]
            appends = [log.append(stream, TextDelta(text=str(n))) for n, stream in enumerate(writers)]
            outcomes = await asyncio.gather(*appends, return_exceptions=True)
            assert isinstance(outcomes[1], Superseded)
            assert [(entry.seq, entry.event().text) for entry in await log.read("s")] == [(1, "0"), (2, "2")]

    asyncio.run(scenario())


def test_tampering_shows_where_it_was_done(launch, database):
    server = launch(**database)
    tamperings = {
        "UPDATE events SET data = replace(data, 'yes', 'no') WHERE stream_id = :id AND seq = 2": 2,
        "UPDATE events SET at = at + 1 WHERE stream_id = :id AND seq = 3": 3,
        "DELETE FROM events WHERE stream_id = :id AND seq = 4": 4,
        "DELETE FROM events WHERE stream_id = :id AND seq >= 5": 5,
    }
    for statement, seq in tamperings.items():
        session = server.admin.start()
        session.ask("yes")
        assert session.get("/chain")["intact"]

        assert run_sql(server, statement, id=session.id)

        check = session.get("/chain")
        assert (check["intact"], check["broken_at"]) == (False, seq)


def test_deleting_a_session_leaves_none_of_its_events(launch, database):
    server = launch(**database)
    session = server.admin.start()
    session.ask("forget this")

    server.admin.ok("DELETE", session.path)

    assert run_sql(server, "SELECT count(*) FROM events WHERE stream_id <> 'audit'") == [(0,)]
    assert server.admin.ok("GET", "/api/v1/spend")["mine"]["calls"] == 1


def test_a_database_from_a_newer_version_is_left_alone(launch):
    server = launch(start=False)
    server.run("admin", "create-user", "first")
    run_sql(server, "UPDATE alembic_version SET version_num = '9999'")

    assert "newer ForgeWorks" in server.run("admin", "create-user", "second", check=False).stderr


@pytest.mark.parametrize(
    ("environment", "named"),
    [
        ({"FORGEWORKS_DATABASE_URL": "mysql://x"}, "FORGEWORKS_DATABASE_URL"),
        ({"FORGEWORKS_DATABASE_URL": "sqlite:////no/such/folder/x.db"}, "/no/such/folder"),
        ({"FORGEWORKS_MODEL": "gpt-5"}, "provider:model"),
        ({"FORGEWORKS_SANDBOX_MEMORY_MB": "lots"}, "FORGEWORKS_SANDBOX_MEMORY_MB"),
        ({"OPENAI_BASE_URL": "localhost:1"}, "OPENAI_BASE_URL"),
    ],
)
def test_a_bad_setting_stops_the_server_with_its_name(launch, environment, named):
    refusal = launch(start=False, **environment).run("serve", "--port", "0", check=False, timeout=60)

    assert refusal.returncode == 1 and named in refusal.stderr


def test_a_second_server_on_the_same_home_is_refused(server):
    assert "already using" in server.run("serve", "--port", "0", check=False, timeout=60).stderr


@given(st.lists(st.sampled_from(["send", "start", "cancel", "done", "failed"])))
def test_a_session_is_running_exactly_while_a_message_is_unanswered(actions):
    standing, unanswered, in_turn = Standing(), 0, False
    for action in actions:
        if action == "send":
            standing, unanswered = (
                standing.after(events.UserMessage(author="a", text="t", language="en")),
                unanswered + 1,
            )
        elif action == "cancel":
            standing = standing.after(events.CancelRequested(author="a"))
        elif action == "start" and unanswered and not in_turn:
            standing, in_turn = standing.after(events.TurnStarted(turn=1, agent="octopus")), True
        elif action in ("done", "failed") and in_turn:
            standing, in_turn, unanswered = (
                standing.after(events.TurnFinished(turn=1, outcome=action)),
                False,
                unanswered - 1,
            )
            assert not standing.cancelling
            assert unanswered or standing.state == {"done": "idle", "failed": "failed"}[action]
        assert (standing.state == "running") == bool(unanswered)
        assert unanswered or not standing.cancelling
