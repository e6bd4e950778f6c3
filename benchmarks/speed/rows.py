"""The measurements. Each prepares a new installation, then yields one sample whenever it is asked."""

import asyncio
import re
import statistics
import time
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from tests.support.model import Says

from . import repository
from .product import expect
from .reader import reader_of
from .server import PATIENCE_SECONDS

HISTORY = 2000
LAST_WORDS = "That was the last module."
LISTED_SESSIONS = 500
STREAMS, CHUNKS, GAP_SECONDS = 20, 200, 0.02
_MODULES = count()
STAMP = re.compile(r"\[(\d+\.\d+)\]")


async def warm_turn(product, model):
    await product.start()
    session = await ready_session(product)
    while True:
        yield {"warm_turn": await first_token_ms(product, session, time.monotonic())}


async def long_history(product, model):
    session = await long_session(product, model)
    while True:
        read = await product.messages(session, HISTORY)
        expect(len(read.value) == HISTORY, f"Read {len(read.value)} messages")
        await product.server.settle()
        elapsed = await first_token_ms(product, session, time.monotonic())
        sent = max(len(request.body["messages"]) for request in model.requests)
        yield {"long_turn": elapsed, "messages_sent": sent, "read_messages": read.ms}


async def page(product, model):
    session = await long_session(product, model)
    model.script(Says(LAST_WORDS))
    await turn(product, session)
    async with reader_of(product) as reader:
        while True:
            first, again = await reader.open(product.page_of(session), LAST_WORDS)
            yield {"page_first": first.ms, "page_again": again.ms, "page_scripts": first.script_kb}


async def first_reply(product, model):
    while True:
        began = time.monotonic()
        await product.start()
        elapsed = await first_token_ms(product, await product.open_session(), began)
        await product.server.settle()
        await product.server.stop()
        yield {"first_reply": elapsed}


async def idle(product, model):
    while True:
        await product.start()
        await product.server.settle(window=5)
        rss = product.server.rss_mib()
        await product.server.stop()
        yield {"idle_rss": rss}


async def listing(product, model):
    await product.start()
    for _ in range(LISTED_SESSIONS):
        await product.add_unused_session()
    while True:
        listed = await product.sessions(LISTED_SESSIONS)
        expect(len(listed.value) == LISTED_SESSIONS, f"Listed {len(listed.value)} sessions")
        yield {"list_sessions": listed.ms}


async def streams(product, model):
    server = product.server
    await product.start()
    sessions = [await ready_session(product) for _ in range(STREAMS)]
    while True:
        model.always(Says(*[lambda: f"[{time.monotonic():.6f}] "] * CHUNKS, gap=GAP_SECONDS))
        cpu_before = server.cpu_ms()
        turns = asyncio.gather(*(turn(product, session) for session in sessions))
        rss = []
        while not turns.done():
            await asyncio.wait([turns], timeout=0.5)
            rss.append(await asyncio.to_thread(server.rss_mib))
        delays = [delay for reply in turns.result() for delay in delays_ms(reply)]
        expect(len(delays) == STREAMS * CHUNKS, f"{len(delays)} chunks arrived")
        await server.settle()
        yield {
            "streams_cpu": server.cpu_ms() - cpu_before,
            "streams_rss": max(rss),
            "delay_p50": statistics.median(delays),
            "delay_p99": statistics.quantiles(delays, n=100)[98],
        }


async def workspace(product, model):
    await product.start()
    session = await ready_session(product)
    path = repository.path_of(0)

    async def edit(line):
        await product.run(session, f"sed -i '1i {line}' {path}")
        await product.server.settle()

    # A new edit comes before each question, so that a stored answer cannot serve it.
    for number in count():
        await edit(f"# listed {number}")
        changes = await product.changed_paths(session)
        expect(changes.value == [path], f"Changed files: {changes.value}")
        await edit(f"# shown {number}")
        diff = await product.patch(session, path)
        expect(f"+# shown {number}" in diff.value, f"The diff lacks the last edit: {diff.value}")
        await product.server.settle()
        command = await product.run(session, "true")
        yield {"command": command.ms, "changed_files": changes.ms, "diff": diff.ms}


async def ready_session(product):
    session = await product.open_session()
    await asyncio.wait_for(session.has_checkout.wait(), PATIENCE_SECONDS)
    return session


async def long_session(product, model):
    await product.start()
    session = await ready_session(product)
    for _ in range(HISTORY // 2):
        await turn(product, session)
        # Each request repeats the whole history, and the model would keep them all.
        model.requests.clear()
    await product.server.settle()
    return session


async def turn(product, session):
    """Each request is new, so that no answer to a search for skills or memories can be reused."""
    await product.send(session, f"What does module {next(_MODULES)} do?")
    return await session.reply()


async def first_token_ms(product, session, began):
    reply = await turn(product, session)
    expect("".join(delta.text for delta in reply) == "ok", f"The reply was {reply}")
    return (reply[0].arrived_at - began) * 1000


def delays_ms(reply):
    """Each chunk holds the time at which the model sent it, so deltas that were merged still count."""
    return [(delta.arrived_at - float(sent)) * 1000 for delta in reply for sent in STAMP.findall(delta.text)]


class Row(NamedTuple):
    samples: Callable
    warm_ups: int
    count: int


ROWS = {
    "turn": Row(warm_turn, warm_ups=10, count=41),
    "history": Row(long_history, warm_ups=5, count=21),
    "page": Row(page, warm_ups=2, count=11),
    "start": Row(first_reply, warm_ups=1, count=7),
    "idle": Row(idle, warm_ups=1, count=3),
    "list": Row(listing, warm_ups=10, count=41),
    "streams": Row(streams, warm_ups=1, count=5),
    "workspace": Row(workspace, warm_ups=5, count=31),
}
