"""One list of channels for all files, and where each file has them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from manifoldnorm.errors import UserError

from ..channels import match_channels
from ..spd.layout import MOST_CHANNELS
from ..text import first_few
from .channel_names import brain_rows, channel_keys, plain_names
from .sources import Channels, Source

log = logging.getLogger(__name__)

ABSENT = -1
"""The row of a channel that a file lacks or marks bad, and that is zeros in its samples."""


@dataclass(frozen=True)
class Montage:
    """The rows of every sample.

    Attributes:
        count: How many there are.
        names: Their names, if the files have any.
        optional: Those that some training files lacked, so that new files may too.
        chosen: Whether the user listed them, so that they need not be brain signals.
    """

    count: int
    names: tuple[str, ...] | None
    optional: tuple[str, ...] = ()
    chosen: bool = False

    def rows(self, source: Source) -> tuple[int, ...]:
        """Where `source` has each channel, or `ABSENT`."""
        try:
            return _rows(self, source.channels)
        except UserError as error:
            raise UserError(f"{source.name}: {error}") from None


def shared_montage(sources: Sequence[Source], chosen: Sequence[str] | None = None) -> Montage:
    """The `chosen` channels, or else the brain's that most files have. Says what is left out."""
    if unnamed := [source for source in sources if source.channels.names is None]:
        if chosen or len(unnamed) < len(sources):
            raise UserError(f"{unnamed[0].name} has no ch_names to match channels by: add them")
        return _within_limits(Montage(sources[0].channels.count, None), sources[0])

    offered = [_offered(source, everything=bool(chosen)) for source in sources]
    files = Counter(key for channels in offered for key in channels)
    spelling = {key: name for channels in reversed(offered) for key, name in channels.items()}
    if chosen:
        kept = list(dict.fromkeys(channel_keys(list(dict.fromkeys(chosen)))))
        if unknown := [key for key in kept if not files[key]]:
            have = first_few(list(spelling.values()), 32)
            raise UserError(f"data.channels: no file has {first_few(unknown)}; they have {have}")
    else:
        kept = [key for key in files if 2 * files[key] > len(sources)]
        _name_the_others(sources, [spelling[key] for key in files if key not in kept])
    for source, channels in zip(sources, offered, strict=True):
        if 2 * len(channels.keys() & kept) <= len(kept):
            raise UserError(
                f"{source.name} shares too few channels with the other files (it has "
                f"{first_few(list(channels.values()))}): rename them, or choose with data.channels"
            )
    lacking = {
        spelling[key]: len(sources) - files[key] for key in kept if files[key] < len(sources)
    }
    if lacking:
        counts = first_few([f"{name} ({count})" for name, count in lacking.items()])
        log.warning("Channels that are zeros in the files that lack them: %s", counts)
    montage = Montage(len(kept), tuple(spelling[key] for key in kept), tuple(lacking), bool(chosen))
    return _within_limits(montage, sources[0])


def _offered(source: Source, everything: bool) -> dict[str, str]:
    """The plain names of a file's usable channels, by key."""
    names = source.channels.names or ()
    rows = range(len(names)) if everything else brain_rows(source.channels)
    if not rows:
        raise UserError(
            f"{source.name}: by their types and names, none of {first_few(list(names))} is a "
            "brain signal: list the channels to use in data.channels"
        )
    keys, plain = channel_keys(names), plain_names(names)
    return {keys[row]: plain[row] for row in rows}


def _name_the_others(sources: Sequence[Source], rare: list[str]) -> None:
    others: dict[str, None] = {}
    for channels in dict.fromkeys(source.channels for source in sources):
        brain = {*brain_rows(channels)}
        others |= {name: None for row, name in enumerate(channels.names or ()) if row not in brain}
    if others:
        log.info("Left out channels that are not brain signals: %s", first_few([*others], 24))
    if rare:
        log.warning("Left out channels that half the files or more lack: %s", first_few(rare, 24))
    if marked := [source.name for source in sources if source.channels.bad - others.keys()]:
        log.info("Channels marked bad are zeros in %s", first_few(marked, 4))


def _within_limits(montage: Montage, source: Source) -> Montage:
    if montage.count > MOST_CHANNELS:
        raise UserError(
            f"{source.name} has {montage.count} channels, and the limit is {MOST_CHANNELS}: "
            "choose with data.channels"
        )
    return montage


@lru_cache(maxsize=64)  # a stream of single trials asks the same question each time
def _rows(montage: Montage, channels: Channels) -> tuple[int, ...]:
    names = channels.names
    if names is None or montage.names is None:
        rows = (
            list(range(channels.count)) if channels.count == montage.count else brain_rows(channels)
        )
        if len(rows) != montage.count:
            remedy = "name them, or give just those" if montage.names else "give the same"
            raise UserError(
                f"there are {len(rows)} channels where {montage.count} are expected: "
                f"{remedy} in the same order"
            )
    else:
        spelling = dict(zip(channel_keys(montage.names), montage.names, strict=True))
        keys = channel_keys(names)
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise UserError(f"several channels are named {twice[0]}: give each its own name")
        # What most files have as a brain signal, another may have rewired.
        rewired = () if montage.chosen else {*range(len(keys))} - {*brain_rows(channels)}
        known = [
            row
            for row, key in enumerate(keys)
            if key in spelling and not (row in rewired and spelling[key] in montage.optional)
        ]
        present = [spelling[keys[row]] for row in known]
        excused = [name for name in montage.optional if name not in present]
        known += [ABSENT] * len(excused)
        rows = [known[place] for place in match_channels(present + excused, montage.names)]
    return tuple(ABSENT if names and names[row] in channels.bad else row for row in rows)
