"""Turns the bytes of a user's file into text."""

import json
import logging

# Named so that the command line shows it with the evaluator's own warnings.
log = logging.getLogger("cxrgate.text")


def decode_text(data: bytes, source: object) -> str:
    """Reads UTF-8, -16 or -32, with or without a byte order mark, or else Windows-1252 with a warning.

    `source` names the file in the warning. Raises UnicodeError if the bytes are none of these.
    """
    from charset_normalizer import from_bytes

    # Left to choose among all the encodings by how text looks, charset-normalizer misreads short files and tables of
    # numbers, even in valid UTF-8. So it is given the Unicode form that the first bytes show (the rule is not
    # particular to JSON) and no sample to judge, and takes the first encoding in which every byte is valid.
    form = json.detect_encoding(data)
    encodings = ["utf_8", "cp1252"] if form == "utf-8" else [form.removesuffix("-sig")]
    match = from_bytes(data, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None:
        raise UnicodeError(f"{source} is not text in a known encoding")
    if match.encoding == "cp1252":
        log.warning("%s is not UTF-8, so it was read as Windows-1252. If names look wrong, save it as UTF-8.", source)
    return str(match)
