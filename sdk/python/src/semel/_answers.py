"""Sending answers."""

from collections.abc import Sequence

from ._errors import SemelError
from ._job import Answer, logger
from ._transport import Transport

_MAX_ANSWERS = 256
_MAX_BYTES = 12 << 20  # of results, which leaves room for the rest in a request of 16 MiB
_UNREADABLE = ("unreadable", "invalid", "too_large")


def first_batch(answers: Sequence[Answer]) -> list[Answer]:
    """Return as many of the first answers as one request can carry."""
    batch: list[Answer] = []
    size = 0
    for answer in answers[:_MAX_ANSWERS]:
        if "result" in answer:
            size += len(answer["result"].text.encode())
        if size > _MAX_BYTES:
            break
        batch.append(answer)
    return batch


async def deliver(
    transport: Transport, answers: Sequence[Answer], patience: float | None = None
) -> None:
    """Send answers. If this raises, send them again: only an answer's first copy counts."""
    try:
        reply = await transport.request(
            "POST", "/v1/work/answers", {"answers": answers}, patience=patience
        )
    except SemelError as error:
        if error.code not in _UNREADABLE:
            raise
        if len(answers) > 1:  # One bad result must not cost the others theirs.
            for answer in answers:
                await deliver(transport, [answer], patience)
        elif (bare := _without_content(answers[0])) != answers[0]:
            await deliver(transport, [bare], patience)
        else:
            logger.error("an answer cannot be sent: %s", error)
        return
    for item in reply.body["items"]:
        if item.get("refused"):
            logger.error("the answer for %r was refused: %s", item.get("id"), item["refused"])


def _without_content(answer: Answer) -> Answer:
    bare = {key: value for key, value in answer.items() if key not in ("result", "detail")}
    if "result" in answer:
        bare["result_truncated"] = True
    return bare
