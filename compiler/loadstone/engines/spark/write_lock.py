"""One writer at a time, on an engine with no transactions.

The lock is a chain of views. Whoever makes the first holds it; if that run falls silent, whoever makes the
view named after it takes over. The catalog lets only one session make a name, so each link has one winner.
"""

import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from loadstone.core.errors import JobError, LoadstoneError, WarehouseError
from loadstone.engines.session import Session
from loadstone.engines.spark.stepwise import LockSql, StepwiseConnection
from loadstone.sql.ledger import ledger_table

_FIRST = "lock"
_SECONDS_BETWEEN_LOOKS = 1.0
_RENEWALS_BEFORE_TAKEOVER = 4
_MOST_REFUSALS = 3


@dataclass(frozen=True)
class _Link:
    view: str
    holder: str
    session: str
    expires: float  # in seconds since 1970, unless it is renewed


def stepwise_connection(session: Session) -> StepwiseConnection:
    assert isinstance(session.connection, StepwiseConnection)
    return session.connection


class WriteLock:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._connection = stepwise_connection(session)
        self._sql = LockSql(session.dialect.sql)
        self._holder = f"{session.values['run_id']}_{secrets.token_hex(4)}"
        self._renewed = 0.0
        self._has_lapsed = False
        self._is_done = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        self._session.execute(self._session.dialect.ledger.tables.create_schema(ledger_table(_FIRST)))
        try:
            self._take()
        except BaseException:
            self._release()
            raise
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_done.set()
        self._renewer.join()
        self._release()

    def check(self) -> None:
        """Raises if another run has taken over, as one may after this process was paused or cut off."""
        if (self._has_lapsed or self._is_overdue()) and not self._is_mine(self._chain()):
            raise JobError("this run was silent for too long, and a concurrent run has taken over its writes")

    def _take(self) -> None:
        view, refusals = _FIRST, 0
        while True:
            self._renewed, refusal = time.time(), None
            try:
                self._session.execute(self._sql.take(), **self._values(view))
            except WarehouseError as error:
                refusal = error
            if view == _FIRST and refusal is None:
                return
            chain = self._chain()
            if self._is_mine(chain):
                for link in chain[:-1]:
                    self._connection.end_session(link.session)
                return
            if refusal is None:  # The chain that it was to lengthen has been released meanwhile.
                self._drop([view])
            elif all(link.view != view for link in chain) and (refusals := refusals + 1) == _MOST_REFUSALS:
                raise refusal
            view = self._wait(chain)

    def _wait(self, chain: list[_Link]) -> str:
        """The view to make, once the lock is free or its holder is silent."""
        silent = None
        while chain:
            last = chain[-1]
            renewal = self._read(f"lock_renewed_{last.holder}") or last
            is_silent = time.time() > renewal.expires
            # It takes two looks, as a renewal is absent for a moment while it is replaced.
            if is_silent and silent == last:
                return f"lock_after_{last.holder}"
            silent = last if is_silent else None
            self._session.stop.wait(_SECONDS_BETWEEN_LOOKS)
            self._session.check_not_stopped()
            chain = self._chain()
        return _FIRST

    def _chain(self) -> list[_Link]:
        chain: list[_Link] = []
        while link := self._read(f"lock_after_{chain[-1].holder}" if chain else _FIRST):
            chain.append(link)
        return chain

    def _is_mine(self, chain: list[_Link]) -> bool:
        return bool(chain) and chain[-1].holder == self._holder

    def _read(self, view: str) -> _Link | None:
        rows = self._connection.read_if_present(self._session.bind(self._sql.read(), lock=view))
        return _Link(view, rows[0]["holder"], rows[0]["session"], float(rows[0]["expires"])) if rows else None

    def _values(self, view: str) -> dict[str, str]:
        session, expires = self._connection.session_id, time.time() + self._connection.takeover_seconds
        return {"lock": view, "holder": self._holder, "session": session, "expires": f"{expires:.3f}"}

    def _is_overdue(self) -> bool:
        return time.time() - self._renewed > self._connection.takeover_seconds / 2

    def _renew(self) -> None:
        while not self._is_done.wait(self._connection.takeover_seconds / _RENEWALS_BEFORE_TAKEOVER):
            with suppress(LoadstoneError), self._connection.another_session() as other:
                began = time.time()
                other.execute(
                    self._session.bind(self._sql.renew(), **self._values(f"lock_renewed_{self._holder}"))
                )
                self._has_lapsed |= self._is_overdue()
                self._renewed = began

    def _release(self) -> None:
        with suppress(WarehouseError):
            chain = self._chain()
            held = chain if self._is_mine(chain) else []
            holders = {self._holder, *(link.holder for link in held)}
            self._drop([*(link.view for link in held), *(f"lock_renewed_{holder}" for holder in holders)])

    def _drop(self, views: list[str]) -> None:
        for view in views:
            self._session.tidy([self._sql.release()], lock=view)
