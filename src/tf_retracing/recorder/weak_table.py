"""Attach notes to objects without keeping them alive, changing them or calling their methods."""

import itertools
import weakref
from typing import Generic, TypeVar

Note = TypeVar("Note")


class WeakTable(Generic[Note]):
    """Like WeakKeyDictionary, but by identity: a user's __hash__ and __eq__ may be missing, slow or wrong."""

    def __init__(self) -> None:
        self.by_id: dict[int, Note] = {}
        self._references: dict[int, weakref.ref[object]] = {}

    def get(self, key: object) -> Note | None:
        return self.by_id.get(id(key))

    def put(self, key: object, note: Note) -> Note:
        address, notes, references = id(key), self.by_id, self._references

        def forget(_: object) -> None:
            notes.pop(address, None)
            references.pop(address, None)

        references[address] = weakref.ref(key, forget)
        notes[address] = note
        return note


class Serials:
    """Number objects as they are first seen. Unlike an id, a number is never used again."""

    def __init__(self) -> None:
        self._table: WeakTable[int] = WeakTable()
        self._numbers = itertools.count(1)

    def known(self, key: object) -> int | None:
        return self._table.get(key)

    def of(self, key: object) -> int:
        return self._table.get(key) or self._table.put(key, next(self._numbers))
