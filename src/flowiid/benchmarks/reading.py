"""Reads a test set's samples, a few at a time. Methods run one after another, and each frame is prepared only once."""

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, TypeVar

import cv2

from flowiid.benchmarks.prepare import prepare
from flowiid.benchmarks.protocol import Preparation
from flowiid.common.parallel import ahead, thread_count
from flowiid.data.contents import picture_marks
from flowiid.data.sample import Frame, Sample
from flowiid.data.sources import Source, read_frame
from flowiid.imaging.color import Image

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_SPOOL_BYTES = 32 * 10**9  # past this, or a quarter of the free space, frames are read again
_MEMORY_BYTES = 128 * 2**20  # of images in hand at once. Scoring them takes a few times that
_MAX_AT_ONCE = 8


class SampleReader:
    """Prepares frames. After `spool`, it keeps them in a temporary file that has no name, and goes with the process."""

    def __init__(self, source: Source, preparation: Preparation) -> None:
        self.source, self.preparation = source, preparation
        self._file: IO[bytes] | None = None
        self._places: dict[str, int] = {}
        self.picture_marks: dict[str, list[str]] = {}  # of the frames that have been read, by key
        self._lock, self._room = threading.Lock(), 0

    def spool(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this reader)
            self._room = min(MAX_SPOOL_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
            weakref.finalize(self, self._file.close)

    def __call__(self, frame: Frame) -> Sample:
        if self._file and frame.key in self._places:
            with self._lock:
                self._file.seek(self._places[frame.key])
                return pickle.load(self._file)  # nobody else can have written to it
        raw = read_frame(self.source, frame)
        self.picture_marks[frame.key] = picture_marks(raw)
        sample = prepare(raw, self.preparation)
        with self._lock:
            if self._file and (end := self._file.seek(0, 2)) + sample_bytes(sample) < self._room:
                pickle.dump(sample, self._file, pickle.HIGHEST_PROTOCOL)
                self._places[frame.key] = end
        return sample


def sample_bytes(sample: Sample) -> int:
    return bytes_of([sample.image, *sample.truth.values()])


def bytes_of(images: Iterable[Image]) -> int:
    return sum(image.nbytes for image in images)


class Pace:
    """Takes items a few at a time, so that memory follows neither their number nor the machine's cores."""

    def __init__(self) -> None:
        self._sizes = {0}

    def saw(self, size: int) -> None:
        """Note the bytes that one item took."""
        self._sizes.add(size)

    @property
    def at_once(self) -> int:
        largest = max(self._sizes) or _MEMORY_BYTES  # the first item goes alone
        return max(1, min(_MAX_AT_ONCE, _MEMORY_BYTES // largest))

    def chunks(self, items: Sequence[Item]) -> Iterator[Sequence[Item]]:
        start = 0
        while start < len(items):
            yield (chunk := items[start : start + self.at_once])
            start += len(chunk)

    def map(self, pool: ThreadPoolExecutor, step: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Yield results in order. A thread that is done takes the next item, and waits for no other."""
        yield from map(step, items[:1])
        yield from ahead(lambda item: pool.submit(step, item), items[1:], lambda: self.at_once)


@contextmanager
def one_thread_each() -> Iterator[None]:
    """While our own threads fill the cores, OpenCV's would only get in their way."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def map_samples(
    read: Callable[[Frame], Sample], use: Callable[[Sample], Result], frames: Sequence[Frame]
) -> Iterator[Result]:
    """Yield `use(read(frame))` for each frame, in order, from several threads."""
    pace = Pace()

    def step(frame: Frame) -> Result:
        pace.saw(sample_bytes(sample := read(frame)))
        return use(sample)

    with ThreadPoolExecutor(thread_count()) as pool:
        yield from pace.map(pool, step, frames)
