"""The real app, whose jobs pause while a file `pause` exists, so that a test can cancel them at leisure."""

import time
from pathlib import Path

from dupelab.app.main import serve
from dupelab.app.pages.jobs import Job

report = Job._report


def report_after_the_pause(job, *step):
    while Path("pause").exists() and not job.cancelled:
        time.sleep(0.02)
    report(job, *step)


Job._report = report_after_the_pause
serve(Path("study.duckdb"), port=0, open_browser=False)
