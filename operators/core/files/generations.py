"""Replacing several files at once: a head, such as a manifest, and the files that it names.

Those get a new name in each save, `<stem>.<generation>.<suffix>`, so the last save stays whole until its head has been
replaced. A save claims its new files, and those that it replaces, in a hidden marker. When it ends, or at the next save
after a kill, the claimed files that nothing needs are removed. No other file ever is.
"""

import contextlib
import mmap
import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from operators.core.files.atomic import drafts_among
from operators.core.files.sharing import locked

Claim = Callable[[Iterable[str]], None]


def new_generation() -> str:
    return secrets.token_hex(6)


class Family(NamedTuple):
    """One kind of such files. `may_be_head` is asked of every file in the folder, since a head may have been copied."""

    suffix: str
    may_be_head: Callable[[Path], bool]

    def name(self, stem: str, generation: str) -> str:
        return f"{stem}.{generation}.{self.suffix}"

    def generation_of(self, name: str) -> str | None:
        found = re.fullmatch(rf"[^/\0]+\.([0-9a-f]{{8,12}})\.{self.suffix}", name)
        return found[1] if found else None

    @contextlib.contextmanager
    def saving(self, folder: Path) -> Iterator[Claim]:
        """Around a save. Claim new files before writing them, and old ones before replacing their head."""
        marker = folder / f".generation-{new_generation()}.{self.suffix}-claims"

        def claim(names: Iterable[str]) -> None:
            if listed := b"".join(os.fsencode(name) + b"\0" for name in names):
                if not marker.exists():
                    marker.touch()
                    lock.enter_context(locked(marker))
                with open(marker, "ab") as file:
                    file.write(listed)

        try:
            with contextlib.ExitStack() as lock:
                yield claim
        finally:
            with contextlib.suppress(OSError):  # if it is unclear what is needed, everything stays
                self._sweep(folder, marker)

    def _sweep(self, folder: Path, own: Path) -> None:
        markers = folder.glob(f".generation-*.{self.suffix}-claims")
        finished = [marker for marker in markers if marker == own or _is_abandoned(marker)]
        claimed = {os.fsdecode(name) for marker in finished for name in marker.read_bytes().split(b"\0")}
        stale = set(filter(None, map(self.generation_of, claimed)))
        paths = list(folder.iterdir())  # only now, since a save that has just finished has just written its head
        for path in paths:
            stale -= self._needed_by(path, stale)
        unneeded = [name for name in claimed if self.generation_of(name) in stale]
        for path in [*(folder / name for name in unneeded), *drafts_among(paths, unneeded), *finished]:
            path.unlink(missing_ok=True)

    def _needed_by(self, path: Path, generations: set[str]) -> set[str | None]:
        """Those that a link leads to, or that a head names."""
        if path.is_symlink() and (linked := self.generation_of(os.path.basename(os.path.realpath(path)))):
            return {linked}
        if not (generations and path.is_file() and path.stat().st_size and self.may_be_head(path)):
            return set()
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return {each for each in generations if content.find(self.name("", each).encode()) >= 0}


def _is_abandoned(marker: Path) -> bool:
    """An empty one may be a moment old, and not yet locked."""
    if not marker.stat().st_size:
        return False
    with locked(marker, patience=0) as is_ours:
        return is_ours
