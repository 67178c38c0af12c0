"""A model's reply or a user's file must not be able to move the cursor or recolour the terminal."""

import logging
import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str, escape: str = "\\x{:02x}") -> str:
    return _CONTROL.sub(lambda found: escape.format(ord(found[0])), text)


class PrintableRecords(logging.Handler):
    """Escapes our records before a program's own handlers see them. With none, Python prints warnings as usual."""

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = printable(record.getMessage()), ()
        ours = logging.getLogger("cxrgate")
        unhandled = ours.handlers == [self] and not (ours.propagate and logging.root.handlers)
        if unhandled and logging.lastResort and record.levelno >= logging.lastResort.level:
            logging.lastResort.handle(record)
