"""What a run prints on the terminal. The run's log in the UI keeps everything."""

import logging

import dagster as dg


class _Console(logging.Logger):
    def handle(self, record: logging.LogRecord) -> None:
        about = getattr(record, "dagster_meta", {})
        event = about.get("dagster_event")
        # The run's end repeats it, and more surely: Dagster may lose a step's last lines.
        if _refusal(event):
            return
        if event and event.is_run_failure:
            step = event.job_failure_data.first_step_failure_event
            if refusal := _refusal(step):
                partition = about["job_tags"].get("dagster/partition")
                name = f"{step.step_key} ({partition})" if partition else step.step_key
                record.msg, record.args = f"{event.message}\n{name}: {refusal}", ()
        super().handle(record)


def _refusal(event: dg.DagsterEvent | None) -> str | None:
    """The message of the `Failure` that a step raised, if that is the event."""
    if event and event.is_step_failure and (stated := event.step_failure_data.user_failure_data):
        return stated.description
    return None


def print_refusals_briefly() -> None:
    """A `Failure` says all in its message. Any other error is a bug, and keeps its stack trace.

    Dagster takes another console logger only from each run's config, but it builds its own from
    the class that `logging` is given.
    """
    logging.setLoggerClass(_Console)
