"""Tells an address how a Job ended. It is sent names and the verdict, and nothing of any case."""

import logging
import os
from datetime import UTC, datetime

import httpx

from cxrgate.job.spec import Job

log = logging.getLogger(__name__)

URL_VARIABLE = "CXRGATE_WEBHOOK_URL"


def notify(job: Job, verdict: str) -> None:
    """A receiver that is down changes no verdict."""
    url, progress = os.environ.get(URL_VARIABLE, "").strip(), job.progress()
    if not url or progress.first("notified"):
        return
    message = {
        "text": f"cxrgate: evaluation {job.evaluation}, run {job.run}: {verdict.replace('_', ' ')}.",
        "release": job.release,
        "evaluation": job.evaluation,
        "run": job.run,
        "verdict": verdict,
        "baseline": job.results.progress(progress.stored_run).first("baseline"),
        "report": job.results.location(job.folder / "report.html") if progress.first("report") else None,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    # The address is often a secret, so neither it nor an error that quotes it is logged.
    try:
        response = httpx.post(url, json=message, timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        log.warning("The webhook was not reached (%s); check its URL and the egress rules.", type(error).__name__)
        return
    if response.is_success:
        job.record(notified=True)
    else:
        log.warning("The webhook answered %d.", response.status_code)
