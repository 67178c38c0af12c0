"""Each process here would compute for hours, so one that ends at all was stopped."""

import os
import signal
import subprocess
import sys
import threading

import pytest

import cxrgate
from cxrgate.runs import rescoring
from cxrgate.stopping import interrupted_by
from cxrgate.store import Store, database
from support import commands
from support.bundles import Bundle, run_arguments
from support.commands import query, start, wait_until
from support.endpoint import ScriptedEndpoint

ENDLESS = "SELECT count(*) FROM range(100000000) AS a, range(10000000) AS b WHERE hash(a.range + b.range) = 1"


def ending(process):
    try:
        return process.communicate(timeout=30)[1]
    finally:
        process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_query_on_a_copy_of_a_held_database_and_leaves_nothing(copied, tmp_path, number):
    (temporary := tmp_path / "temporary").mkdir()
    begun = tmp_path / "begun.csv"
    with commands.held(copied.db, read_only=False):
        arguments = ("sql", f"COPY (SELECT 1) TO '{begun}'; {ENDLESS}", "--db", copied.db)
        usual = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"
        process = start(*arguments, first=usual, env=os.environ | {"TMPDIR": str(temporary)})
        wait_until(begun.exists)
        assert list(temporary.rglob("*.duckdb"))
        process.send_signal(number)
        assert ending(process) == ""
    assert process.returncode == 128 + number
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    "stuck",
    [
        "hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)",
        "while True:\n            with contextlib.suppress(BaseException): time.sleep(1)",
    ],
    ids=["in a library's call", "in code that swallows the signal"],
)
def test_a_command_that_does_not_unwind_is_ended_and_tidied_all_the_same(tmp_path, stuck):
    code = f"""
import contextlib, hashlib, signal, time
from cxrgate.stopping import ending_on_signals, private_folder
signal.signal(signal.SIGHUP, signal.SIG_IGN)
with ending_on_signals(), private_folder() as folder:
        (folder / "patients.csv").write_text("p1")
        print(flush=True)
        {stuck}
"""
    process = subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert process.stdout.readline()
    process.send_signal(signal.SIGHUP)  # ignored, as under nohup
    process.send_signal(signal.SIGTERM)
    ending(process)
    assert process.returncode == 143
    assert not list(tmp_path.iterdir())


@pytest.fixture
def ctrl_c():
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, earlier)


def test_ctrl_c_in_a_python_query_raises_keyboard_interrupt_and_the_results_still_work(imported, tmp_path, ctrl_c):
    results, begun = cxrgate.Results(imported.db), tmp_path / "begun.csv"
    threading.Thread(target=lambda: (wait_until(begun.exists), ctrl_c())).start()
    with pytest.raises(KeyboardInterrupt):
        results.sql(f"COPY (SELECT 1) TO '{begun}'; {ENDLESS}")
    assert results.sql("SELECT count(*) FROM runs").fetchall() == [(2,)]


def test_a_programs_own_signal_interrupts_nothing_and_still_wakes_its_event_loop():
    reader, writer = os.pipe2(os.O_NONBLOCK)
    earlier, earlier_fd = signal.signal(signal.SIGUSR1, lambda *_: None), signal.set_wakeup_fd(writer)
    interrupts = []
    try:
        with interrupted_by(lambda: interrupts.append(True)):
            signal.raise_signal(signal.SIGUSR1)
    finally:
        assert signal.set_wakeup_fd(earlier_fd) == writer
        signal.signal(signal.SIGUSR1, earlier)
    assert (os.read(reader, 8), interrupts) == (bytes([signal.SIGUSR1]), [])


def test_a_stopped_writer_leaves_a_long_journal_for_the_next_command(copied, monkeypatch):
    monkeypatch.setattr(database, "_HURRIED_SECONDS", 0)
    store = Store(copied.db)

    def write_and_stop():
        with store.writing("r") as journal:
            for at in range(4):
                journal.write({"stored_exclusions": [{"case_id": str(at), "reason": "x" * 600_000}]})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_stop()
    assert list(store.journals.glob("*.jsonl"))
    assert copied.sql("SELECT count(*) FROM stored_exclusions WHERE run = 'r'") == [(4,)]
    assert not list(store.journals.glob("*.jsonl"))


def test_a_stopped_rescoring_leaves_no_half_of_a_run(tmp_path, monkeypatch):
    bundle, db = Bundle(tmp_path), tmp_path / "results.duckdb"
    with ScriptedEndpoint(bundle.model()) as endpoint:
        commands.cxrgate(*run_arguments(bundle, endpoint, db, "--name", "r"), status=0)

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(rescoring, "_reread", stop)
    commands.cxrgate("rescore", "r", "--db", db, status=130)
    assert query(db, "SELECT run FROM stored_cases UNION SELECT run FROM stored_questions") == [{"run": "r"}]
