"""Handing label requests to people, one each, and keeping their answers until they are sent.

All that it knows of people is on a board in Kafka, so any server can take their next request:

    desk/seat/<person>     the record in front of them, and those before it
    desk/label/<key>       an answer. It is sent after a few seconds, in which undo leaves no trace
"""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from ranlsh import class_name
from ranlsh_worker.http.page import fields
from ranlsh_worker.http.page.label_requests import LabelRequest, RequestBook
from ranlsh_worker.monitoring.status.board import Board
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.input.ids import id_text

Person = Annotated[str, msgspec.Meta(pattern=r"^[0-9A-Za-z]{1,64}\Z")]
ClassName = Annotated[str, msgspec.Meta(pattern=r"\S", max_length=200)]

_UNDO_MS = 4000
_SKEW_MS = 500
_LEASE_MS = 120_000
_KEPT_MS = 86_400_000
_LONGEST_TRAIL = 200
_CLAIMS = 5
_KAFKA_SECONDS = 3.0


class DeskAction(msgspec.Struct):
    person: Person
    action: Literal["look", "answer", "skip", "undo", "leave"] = "look"
    key: str = ""
    label: ClassName | None = None


class Seat(msgspec.Struct, tag="seat"):
    holding: str | None = None
    until: int = 0
    trail: list[str] = []
    """What the person has answered or skipped, the latest last."""


class GivenLabel(msgspec.Struct, tag="label"):
    person: str
    id: str
    label: str
    is_news: bool
    """Whether the model had predicted otherwise."""
    due: int
    is_sent: bool = False


class Desk:
    """Any thread may call it. Times are in milliseconds."""

    def __init__(self, settings: WorkerSettings, describe: fields.Describe) -> None:
        self._describe = describe
        self._board = Board[Seat | GivenLabel](
            settings.cluster, settings.name, "desk", Seat | GivenLabel
        )
        self._clock, self._lock = settings.cluster.clock, threading.Lock()
        self._book: RequestBook | None = None
        self._seats: dict[str, Seat] = {}
        self._given: dict[str, GivenLabel] = {}

    @property
    def has_unsent(self) -> bool:
        return not all(each.is_sent for each in self._given.values())

    def act(self, settings: WorkerSettings, wish: DeskAction) -> dict[str, Any]:
        """Returns what the person is to see next."""
        with self._up_to_date():
            book = self._caught_up(settings)
            if not book.is_read:
                return {"state": "reading"}
            seat, notice = self._seats.get(wish.person, Seat()), None
            if wish.action == "leave":
                self._post({f"seat/{wish.person}": replace(seat, until=self._clock.now())})
                return {"state": "empty"}
            if wish.action == "undo":
                seat, notice = self._undo(book, wish.person, seat)
            elif wish.action != "look":
                seat, notice = self._pass_on(book, wish, seat)
            seat = self._claim(book, wish.person, seat)
            return self._view(book, seat) | {"notice": notice}

    def due(self) -> dict[str, GivenLabel]:
        """The answers that can no longer be taken back, whichever server took them."""
        with self._up_to_date():
            self._sweep()
            late = self._clock.now() - _SKEW_MS
            return {
                k: each for k, each in self._given.items() if each.due < late and not each.is_sent
            }

    def sent(self, labels: dict[str, GivenLabel]) -> None:
        with self._up_to_date():
            standing = [key for key, each in labels.items() if self._given.get(key) == each]
            self._post({f"label/{key}": replace(labels[key], is_sent=True) for key in standing})

    def work_of(self, person: str, most: int) -> tuple[dict[str, int], list[tuple[Any, str]]]:
        """Counts, and the features and labels of the latest that told the model something new."""
        with self._lock:
            own = {key: each for key, each in self._given.items() if each.person == person}
            news = [key for key, each in own.items() if each.is_news]
            requests = self._book.requests if self._book else {}
            latest = [key for key in news if own[key].is_sent and key in requests][-most:]
            counts = {"everyone": len(self._given), "labelled": len(own), "news": len(news)}
            return counts, [(requests[key].features, own[key].label) for key in latest]

    def close(self) -> None:
        with self._lock:
            self._board.close()
            if self._book:
                self._book.tail.close()

    def _pass_on(self, book: RequestBook, wish: DeskAction, seat: Seat) -> tuple[Seat, str | None]:
        key, former = wish.key, self._given.get(wish.key)
        if wish.action == "answer" and wish.label:
            if refusal := self._refusal(book, wish.person, key):
                return replace(seat, holding=None), f"{refusal} Your label was not used."
            prediction, label = book.requests[key].prediction, wish.label.strip()
            is_news = class_name(prediction["prediction"]) != label
            due = former.due if former else self._clock.now() + _UNDO_MS
            given = GivenLabel(wish.person, id_text(prediction["id"]), label, is_news, due)
            self._post({f"label/{key}": given})
        trail = [each for each in seat.trail if each != key] + [key] * (key in book.requests)
        return Seat(None, seat.until, trail[-_LONGEST_TRAIL:]), None

    def _undo(self, book: RequestBook, person: str, seat: Seat) -> tuple[Seat, str | None]:
        if not seat.trail:
            return seat, "There is nothing to undo."
        *trail, key = seat.trail
        given = self._given.get(key)
        if given and given.person == person and self._clock.now() < given.due:
            self._post({f"label/{key}": None})
        refusal = self._refusal(book, person, key)
        if not refusal and key in self._held_by_others(person):
            refusal = "Someone else has that record now."
        return Seat(seat.holding if refusal else key, seat.until, trail), refusal

    def _refusal(self, book: RequestBook, person: str, key: str) -> str | None:
        """Why the person may not label this record. They may correct their own label."""
        request, given = book.requests.get(key), self._given.get(key)
        if given.person != person if given else request and request.is_labelled:
            return "That record has been labelled by someone else."
        if not (request and book.waits(request, self._clock.now())):
            return "That record's wait has ended."
        return None

    def _claim(self, book: RequestBook, person: str, seat: Seat) -> Seat:
        """Each writes before it reads, so of two who want one record at least one gives way."""
        key = seat.holding
        for attempt in range(_CLAIMS):
            taken = self._held_by_others(person)
            if not key or key in taken or self._refusal(book, person, key):
                taken.update(seat.trail)
                free = [each for each in self._open(book) if each not in taken]
                key = random.choice(free[: 1 + 8 * attempt]) if free else None
            seat = replace(seat, holding=key, until=self._clock.now() + _LEASE_MS)
            if key or replace(self._seats.get(person, Seat()), until=seat.until) != seat:
                self._post({f"seat/{person}": seat})
            if key not in self._held_by_others(person):
                return seat
        self._post({f"seat/{person}": (seat := replace(seat, holding=None))})
        return seat

    def _held_by_others(self, person: str) -> set[str]:
        now, others = self._clock.now(), (s for name, s in self._seats.items() if name != person)
        return {seat.holding for seat in others if seat.holding and seat.until > now}

    def _open(self, book: RequestBook) -> list[str]:
        """The newest first, since they show what the model doubts now."""
        now, requests = self._clock.now(), book.requests
        keys = (key for key, each in requests.items() if not each.is_labelled)
        waiting = (key for key in keys if key not in self._given and book.waits(requests[key], now))
        return sorted(waiting, key=lambda key: -requests[key].served_at)

    def _view(self, book: RequestBook, seat: Seat) -> dict[str, Any]:
        key = seat.holding
        return {
            "state": "ready" if key else "empty",
            "request": key and self._shown(key, book.requests[key]),
            "open": len(self._open(book)),
            "can_undo": bool(seat.trail),
        }

    def _shown(self, key: str, request: LabelRequest) -> dict[str, Any]:
        given = self._given.get(key)
        return {
            "key": key,
            "id": id_text(request.prediction["id"]),
            "served_at": request.served_at / 1000,
            "is_random": bool(request.prediction.get("random")),
            "label": given and given.label,
            "answer": fields.shown_answer(request.prediction),
            **fields.shown(request.features, self._describe),
        }

    def _sweep(self) -> None:
        old = self._clock.now() - _KEPT_MS
        gone = [f"seat/{person}" for person, seat in self._seats.items() if seat.until < old]
        gone += [f"label/{key}" for key, e in self._given.items() if e.is_sent and e.due < old]
        self._post(dict.fromkeys(gone))

    def _caught_up(self, settings: WorkerSettings) -> RequestBook:
        if self._book and (self._book.tail.is_stale or self._book.settings is not settings):
            book, self._book = self._book, None
            book.tail.close()
        self._book = self._book or RequestBook(settings)
        self._book.catch_up()
        return self._book

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._lock:
            self._read()
            yield

    def _post(self, notes: dict[str, Seat | GivenLabel | None]) -> None:
        if notes:
            self._board.post(notes.items())
            self._board.flush(_KAFKA_SECONDS)
            self._read()

    def _read(self) -> None:
        notes = [(k.partition("/")[2], n) for k, n in self._board.read(_KAFKA_SECONDS).items()]
        self._seats = {name: note for name, note in notes if isinstance(note, Seat)}
        self._given = {name: note for name, note in notes if isinstance(note, GivenLabel)}
