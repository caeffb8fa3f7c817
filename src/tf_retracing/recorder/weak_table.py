"""Attaches notes to objects without keeping them alive, changing them or calling their methods."""

import itertools
import weakref
from typing import Generic, TypeVar

Note = TypeVar("Note")


class WeakTable(Generic[Note]):
    """A WeakKeyDictionary by identity, since a user's __hash__ and __eq__ may be missing, slow or wrong."""

    def __init__(self) -> None:
        self.by_id: dict[int, Note] = {}
        self._references: dict[int, weakref.ref[object]] = {}

    def get(self, key: object) -> Note | None:
        """Return an object's note, or None."""
        return self.by_id.get(id(key))

    def put(self, key: object, note: Note) -> Note:
        """Keep a note until its object dies, and return the note."""
        address, notes, references = id(key), self.by_id, self._references

        def forget(_: object) -> None:
            notes.pop(address, None)
            references.pop(address, None)

        references[address] = weakref.ref(key, forget)
        notes[address] = note
        return note


class SerialNumbers:
    """Numbers objects as they are first seen. Unlike an id, a serial number is never reused."""

    def __init__(self) -> None:
        self._table: WeakTable[int] = WeakTable()
        self._numbers = itertools.count(1)

    def known(self, key: object) -> int | None:
        """Return an object's number, or None if it has none."""
        return self._table.get(key)

    def of(self, key: object) -> int:
        """Return an object's number, and give it one if it is new."""
        return self._table.get(key) or self._table.put(key, next(self._numbers))
