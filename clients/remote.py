"""What every remote checker shares."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from vcheck.clients.caller import Caller
from vcheck.clients.service import Request, Service
from vcheck.clients.transport import Transport
from vcheck.manifests.checker import Answer, BaseChecker, Verdict, totals
from vcheck.manifests.errors import CheckerUnavailable

DEFAULT_CONCURRENCY = 16
SUSPICIOUS_ERRORS = 8
PLAIN_ANSWER = Answer(
    question="What colour is the tablet?", contexts=("The tablet is white.",), answer="The tablet is white."
)


class RemoteChecker(BaseChecker):
    """A subclass says what to send and how to read the replies. Making one does no I/O."""

    reads_sentences = False
    usual_seconds = 1.0
    """A request's latency, for a dry run that has no cached verdict to go by."""

    def __init__(self, service: Service, transport: Transport) -> None:
        self.name = service.name
        self.concurrency = service.settings.concurrency or DEFAULT_CONCURRENCY
        self.service = service
        self.caller = Caller(service, transport)
        self._errors_in_a_row = 0

    def load(self) -> None:
        """Read or fetch what `describe` and `requests` need, such as a prompt. It has no key yet."""

    def describe(self) -> Mapping[str, Any]:
        """Everything but the address that can change a verdict. Never a key, a limit or a price."""
        raise NotImplementedError

    def requests(self, answer: Answer) -> Sequence[Request] | Verdict:
        """What to send; or the verdict, where it is plain without a call. A dry run asks too, keyless."""
        raise NotImplementedError

    def combine(self, answer: Answer, verdicts: Sequence[Verdict]) -> Verdict:
        """The answer's verdict from those of its requests, all of them `ok`."""
        (verdict,) = verdicts
        return verdict

    def plan(self) -> None:
        """Get as ready as a dry run needs."""
        self.caller.locate()
        self.load()
        self.identity = {"url": self.service.address, **self.describe()}

    def prepare(self) -> None:
        self.service.check_set_up()
        self.plan()
        self.service.authenticate()

    def spent_usd(self) -> float:
        return self.caller.spent_usd

    async def check(self, answers: Sequence[Answer]) -> list[Verdict]:
        verdicts = [await self.judge(answer) for answer in answers]
        for verdict in verdicts:
            self._errors_in_a_row = self._errors_in_a_row + 1 if verdict.status == "error" else 0
            if self._errors_in_a_row == SUSPICIOUS_ERRORS:
                await self._try_plain_answer()
        return verdicts

    async def judge(self, answer: Answer) -> Verdict:
        requests = self.requests(answer)
        if isinstance(requests, Verdict):
            return msgspec.structs.replace(requests, cost_usd=0.0)
        parts = []
        for request in requests:
            parts.append(await self.caller.call(request))
            if parts[-1].status != "ok":
                return _with_totals(parts[-1], parts)
        return _with_totals(self.combine(answer, parts), parts)

    async def _try_plain_answer(self) -> None:
        """Tell a broken service from a stretch of awkward rows, which must not block those behind it."""
        trial = await self.judge(PLAIN_ANSWER)
        self._errors_in_a_row = 0
        if trial.status == "error":
            reason = f"even a trivial request fails: {trial.error}. Check the service, then run again."
            self.caller.stop(CheckerUnavailable(reason))


def _with_totals(verdict: Verdict, parts: Sequence[Verdict]) -> Verdict:
    last = parts[-1]
    if verdict is last and len(parts) == 1:
        return verdict
    raw = f"[{','.join(part.raw or 'null' for part in parts)}]"
    return msgspec.structs.replace(
        verdict, **totals(parts), model=last.model, provider=last.provider, in_flight=last.in_flight, raw=raw
    )
