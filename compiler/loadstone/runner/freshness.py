"""Whether a feed has stopped."""

from datetime import UTC, datetime

from loadstone.model.job import Job
from loadstone.runner.scope import JobRun


def lateness(job: Job, newest: datetime | None) -> tuple[str, str] | None:
    """The gravest key of `freshness` that is past, and a sentence."""
    freshness = job.source.freshness
    ages = {"error_after": freshness.error_after, "warn_after": freshness.warn_after} if freshness else {}
    for key, age in ages.items():
        if age and (newest is None or datetime.now(UTC) - newest > age.length):
            found = (
                f"the newest delivery is from {newest.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
                if newest
                else "nothing has ever come"
            )
            return key, f"{found}, and freshness.{key} is {age}"
    return None


def check_freshness(run: JobRun, watermark: str | None = None) -> None:
    """A late delivery still loads: it would never become fresher by waiting."""
    if run.job.source.freshness is None:
        return
    match lateness(run.job, newest := run.feed.newest_delivery(watermark)):
        case ("warn_after", message):
            run.warn([message])
        case (_, message):
            run.journal.alarm = f"{message}. Whatever has come is loaded all the same" if newest else message
