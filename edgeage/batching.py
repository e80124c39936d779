"""Works through a stream of images in order, a few at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from edgeage.errors import InputError
from edgeage.media.picture import ImageLike

Result = TypeVar("Result")
BATCH = 8


def batches(
    work: Callable[[ImageLike], Result], images: Iterable[ImageLike], threads: int
) -> Iterator[list[Result | InputError]]:
    """`work`'s result or error for each image. Files are worked on by a pool, ahead of the consumer."""

    def attempt(image: ImageLike) -> Result | InputError:
        try:
            return work(image)
        except InputError as error:
            return error

    def take() -> list[Result | InputError]:
        first = [pending.popleft() for _ in range(min(BATCH, len(pending)))]
        return [item.result() if isinstance(item, Future) else item for item in first]

    pending: deque[Future[Result | InputError] | Result | InputError] = deque()
    pool = ThreadPoolExecutor(threads, "edgeage")
    failure = None
    source = iter(images)
    try:
        while True:
            try:
                image = next(source)
            except StopIteration:
                break
            except Exception as error:  # raised once the images before it have had their results
                failure = error
                break
            # A camera loop may overwrite its array as soon as the next one is asked for.
            pooled = threads > 1 and isinstance(image, str | os.PathLike | bytes)
            pending.append(pool.submit(attempt, image) if pooled else attempt(image))
            if len(pending) >= BATCH + (2 * threads if pooled else 0):
                yield take()
        while pending:
            yield take()
        if failure:
            raise failure
    finally:
        pool.shutdown(cancel_futures=True)
