"""Which cards CUDA shows a job that starts from here, and whether others have taken them."""

import os

from traineta.session.workload import nvml
from traineta.session.workload.nvml import Card, Usage

TAKEN_SHARE = 0.25  # a desktop keeps a card less busy


def visible(cards: list[Card]) -> list[Card]:
    """Those of the cards, given in the order of the bus, that `CUDA_VISIBLE_DEVICES` leaves.

    It lists indices, UUIDs or their beginnings, and ends at the first entry that names no card.
    """
    entries = os.environ.get("CUDA_VISIBLE_DEVICES")
    if entries is None:
        return [_device_on(card) for card in cards]
    if os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        # CUDA then puts the fastest first, by a measure of its own that this only comes near.
        cards = sorted(cards, key=lambda card: -card.speed)
    chosen = []
    for entry in entries.split(","):
        card = _named(entry.strip(), cards)
        if card is None:
            break
        chosen.append(_device_on(card))
    return chosen


def are_all_taken() -> bool:
    """Whether a job that started now would have a rival, whichever card it chose."""
    cards = [card for card in visible(nvml.cards()) if card.handle]
    return bool(cards) and all(is_taken(nvml.usage(card)) for card in cards)


def is_taken(usage: Usage) -> bool:
    """Whether some process computes on the card."""
    return bool(usage.pids) and (usage.busy or 0.0) >= TAKEN_SHARE


def _device_on(card: Card) -> Card:
    """The card as CUDA gives it to a process: of a divided one, only the first slice."""
    return card.slices[0] if card.slices else card


def _named(entry: str, cards: list[Card]) -> Card | None:
    if entry.isdecimal():
        return cards[int(entry)] if int(entry) < len(cards) else None
    if not entry.startswith(("GPU-", "MIG-")):
        return None
    devices = [device for card in cards for device in (card, *card.slices)]
    matches = [device for device in devices if device.uuid.startswith(entry)]
    if len(matches) == 1:
        return matches[0]
    if entry.startswith("MIG-") and cards:
        return _unlisted_slice(entry, cards)
    return None


def _unlisted_slice(entry: str, cards: list[Card]) -> Card:
    """A slice whose size is not known, so that only its own entry is like it.

    An older form of entry, "MIG-GPU-8932f937-.../1/2", names the slice's card.
    """
    parents = [card for card in cards if entry.startswith(f"MIG-{card.uuid}/")] or cards
    names = dict.fromkeys(card.name for card in parents)
    return Card(f"{' or '.join(names)} {entry}", entry)
