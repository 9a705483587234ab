import asyncio
import json
import socket
from urllib.parse import urlsplit

import aiohttp
import pytest

from support.reviewing import RIGHT, VAGUE, answer, candidate, queue_of
from vcheck.manifests.errors import ConfigError
from vcheck.pages.review_server import serving


@pytest.fixture
def queue(tmp_path):
    return queue_of(tmp_path / "c.jsonl", [candidate(number) for number in range(2)])


def visit(queue, script):
    async def run():
        async with serving(queue, ["ann", "ben"], 0) as links, aiohttp.ClientSession() as session:

            async def ask(who, action="show", **fields):
                async with session.post(links[who], json={"action": action, **fields}) as response:
                    return await response.json() | {"status": response.status}

            return await script(ask, links, session)

    return asyncio.run(run())


def test_only_the_printed_link_opens_it(queue):
    async def script(_, links, session):
        link, site = links["ann"], urlsplit(links["ann"])
        assert site.hostname == "127.0.0.1"
        decision = {"action": "decide", "item": next(iter(queue.items)), "answers": RIGHT}
        for url, headers in [
            (f"http://{site.netloc}/", {}),
            (link[:-2], {}),
            (f"http://{site.netloc}/é", {}),
            (link, {"Host": f"elsewhere.test:{site.port}"}),
            (link, {"Origin": "http://elsewhere.test"}),
            (link, {"Origin": "null"}),
        ]:
            for method in ("GET", "POST"):
                async with session.request(method, url, headers=headers, json=decision) as response:
                    assert (response.status, response.headers["Cache-Control"]) == (403, "no-store")
        async with session.get(link) as response:
            assert (response.status, response.headers["Cache-Control"]) == (200, "no-store")
            policy = response.headers["Content-Security-Policy"]
            assert (
                "default-src 'none'" in policy and "script-src 'sha256-" in policy and "unsafe" not in policy
            )
        return site.path

    assert visit(queue, script) != visit(queue, script)
    assert not queue.log.path.exists()


def test_what_one_is_sent_does_not_depend_on_the_others_answers(tmp_path):
    async def seen_by_ben(theirs, ask, links, session):
        seen = []
        for _ in range(2):
            item = (await ask("ann"))["item"]["handle"]
            await ask("ann", "decide", item=item, answers=theirs)
            seen += [
                await ask("ben", "undo", item=item),
                await ask("ben", "decide", item=item, answers=RIGHT),
            ]
            seen += [await ask("ben", round=2), await ask("ben", "decide", item=item, round=2, answers=RIGHT)]
        return seen, await ask("ben", "second-round", round=2)

    def run(name, theirs):
        queue = queue_of(tmp_path / f"{name}.jsonl", [candidate(0), candidate(1)])
        return visit(queue, lambda *tools: seen_by_ben(theirs, *tools))

    agreeing, vague = run("a", RIGHT), run("b", VAGUE | {"note": "Only mine"})
    assert agreeing[0] == vague[0]
    assert (agreeing[1]["total"], vague[1]["total"]) == (0, 2)
    assert vague[1] == run("c", {"correct": False, "debatable": False})[1]


def test_labelling_shows_no_id_system_label_or_score(tmp_path):
    async def script(ask, *_):
        return json.dumps(await ask("ann"))

    for name, row in [("a", answer(0, label=1, meta={"score": 0.987})), ("b", candidate(0))]:
        shown = visit(queue_of(tmp_path / f"{name}.jsonl", [row], relabel=True), script)
        assert "Answer 0." in shown
        assert not [word for word in ("id-0", "clinic", "label", "0.987", "Reason", "check") if word in shown]


def test_a_bad_request_saves_nothing(queue):
    async def script(ask, links, session):
        item = next(iter(queue.items))
        for answers in [
            {},
            {"label": 1},
            RIGHT | {"cause": "other"},
            VAGUE | {"cause": "?"},
            RIGHT | {"correct": "no"},
        ]:
            assert (await ask("ann", "decide", item=item, answers=answers))["status"] == 409
        assert (await ask("ann", "decide", item="gone", answers=RIGHT))["status"] == 409
        assert (await ask("ann", reviewer="ben"))["status"] == 400
        async with session.post(links["ann"], data=b"\xff") as response:
            assert response.status == 400

    visit(queue, script)
    assert not queue.log.path.exists()


def test_a_decision_that_cannot_be_written_is_not_called_saved(queue):
    async def script(ask, *_):
        request = {"item": next(iter(queue.items)), "answers": RIGHT}
        queue.log.path.symlink_to(queue.log.path.parent / "missing" / "file")
        failed = await ask("ann", "decide", **request)
        assert failed["status"] == 507 and "cannot write" in failed["problem"]
        assert (await ask("ann"))["done"] == 0
        queue.log.path.unlink()
        assert (await ask("ann", "decide", **request))["done"] == 1

    visit(queue, script)


def test_a_taken_port_is_named(queue):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ConfigError, match="is in use"):
        asyncio.run(serving(queue, ["ann"], taken.getsockname()[1]).__aenter__())
