"""What a run prints on the terminal. The run's log in the UI keeps everything."""

import logging


class _Console(logging.Logger):
    def handle(self, record: logging.LogRecord) -> None:
        about = getattr(record, "dagster_meta", {})
        if (event := about.get("dagster_event")) is None:
            return super().handle(record)
        if event.is_run_failure and event.job_failure_data.first_step_failure_event:
            return None  # It would repeat the step's error.
        if event.is_step_failure and (stated := event.step_failure_data.user_failure_data):
            partition = about["job_tags"].get("dagster/partition")
            step = f"{event.step_key} ({partition})" if partition else event.step_key
            record.msg, record.args = f"{step}: {stated.description}", ()
        return super().handle(record)


def print_refusals_briefly() -> None:
    """A `Failure` says all in its message. Any other error is a bug, and keeps its stack trace.

    Dagster takes another console logger only from each run's config, but it builds its own from
    the class that `logging` is given.
    """
    logging.setLoggerClass(_Console)
