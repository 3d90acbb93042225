"""What the Snakefile does when it is read, and when its first job is about to start."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sbfpipe.files import read_json
from sbfpipe.outputs import Outputs
from sbfpipe.progress import JOBS_MARK, log, show_log
from sbfpipe.settings.load import load_settings
from sbfpipe.stages import PLAN_VARIABLE
from sbfpipe.stages.allocation import Allocation
from sbfpipe.stages.plan import Plan
from sbfpipe.stages.planning import make_plan
from sbfpipe.stages.preflight import check_device, check_weights
from sbfpipe.stages.restart import FolderLock, recover


class Run:
    plan: Plan

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        """`workflow` is Snakemake's."""
        self._workflow = workflow
        if workflow.is_main_process:
            self._plan_anew(config)
            _spare_our_report(workflow, Outputs(self.plan.settings.out))
        else:
            # Each job on a cluster reads the Snakefile again. It must not list all the videos
            # again, nor see other ones than the run that submitted it.
            outputs = Outputs(load_settings(config).out)
            self.plan = Plan.load(outputs)
            self.allocation = Allocation(*read_json(outputs.plan)["allocation"])
        self.plan.export_environment()

    def start(self) -> None:
        show_log("sbfpipe", has_file=False)
        plan, jobs = self.plan, list(self._workflow.dag.needrun_jobs())
        streams = [tuple(job.wildcards) for job in jobs if job.rule.name == "train_stream"]
        self._lock.insist()
        if streams:
            plan.check_splits()
        if self._workflow.local_exec:
            check_device(plan.settings)
        check_weights(plan.settings, plan.table, {job.rule.name for job in jobs}, streams)
        plan.save(Outputs(plan.settings.out), allocation=self.allocation)
        for line in filter(None, [*plan.describe().splitlines(), self.allocation.note]):
            log.info(line)
        log.info(JOBS_MARK + json.dumps(Counter(job.rule.name for job in jobs)))

    def explain_failures(self) -> None:
        """At the end, and also for jobs on a cluster, which cannot reach the terminal."""
        for job in self._workflow.scheduler.failed:
            file = Path(job.log[0]).absolute()
            if not file.is_file():  # it was refused by the cluster, and Snakemake has said why
                continue
            lines = file.read_text(errors="replace").splitlines()
            causes = [line.partition("] ")[2] for line in lines if "] Error: " in line]
            silence = (
                f"Error: {' '.join([job.rule.name, *job.wildcards])} ended without a message. It "
                f"may have been killed for its memory or time; run again to go on. Log: {file}"
            )
            log.error(causes[-1] if causes else silence)

    def _plan_anew(self, config: Mapping[str, Any]) -> None:
        limits = self._workflow.global_resources
        cores, gpus, nodes = (limits.get(name).value for name in ("_cores", "gpu", "_nodes"))
        if made := os.environ.pop(PLAN_VARIABLE, None):
            self.plan = Plan.load(Outputs(Path(made)))
        else:  # the targets are not known yet, so `start` checks the splits
            self.plan = make_plan(config, gpus, scores=False)
        self.allocation = Allocation.of(self.plan.settings, cores, gpus, nodes is not None)
        if self.allocation.cards and not self.allocation.on_cluster:
            limits["gpu"] = self.allocation.places  # or jobs would hold cores while they wait
        self._lock = FolderLock(self.plan.settings.out)
        if self._lock.take():
            recover(self.plan)
            if self._workflow.output_settings.dryrun:
                self._lock.release()


def _spare_our_report(workflow: Any, outputs: Outputs) -> None:
    """A bare `snakemake --report` would write over our own report.html."""
    create = workflow.create_report

    def create_beside(report_plugin: Any, report_settings: Any, **others: Any) -> None:
        if (path := getattr(report_settings, "path", None)) and path.resolve() == outputs.report:
            report_settings.path = outputs.report.with_stem("snakemake_report")
            log.warning(f"Snakemake's report is {report_settings.path}")
        create(report_plugin, report_settings, **others)

    workflow.create_report = create_beside
