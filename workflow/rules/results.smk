localrules:
    fuse,
    evaluate,
    analyse,


rule fuse:
    input:
        stream_scores,
    output:
        out.run("{split}", FUSED).scores,
        out.run("{split}", FUSED).record,
        directory(out.run("{split}", FUSED).ensembles),
    log:
        out.log("fuse-{split}"),
    params:
        state=plan.fusion_state(),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("results.fuse", "split")


rule evaluate:
    input:
        [out.run(split, FUSED).scores for split in plan.splits],
        [out.run(split, FUSED).ensembles for split in plan.splits],
    output:
        report(out.metrics, caption="../report/metrics.rst", category="Results"),
        report(out.predictions, caption="../report/predictions.rst", category="Results"),
    log:
        out.log("evaluate"),
    params:
        state=lambda _: plan.results_state(),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("results.evaluate")


rule count_extractors:
    input:
        out.pose_weights if plan.settings.has_pose_network else [],
        [*SFSNET, *SMURF] if plan.needs_maps else [],
    output:
        out.extractor_costs,
    log:
        out.log("count_extractors"),
    params:
        state=plan.extractors_state(),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("costs.count_extractors")


rule analyse:
    input:
        out.metrics,
        out.extractor_costs if plan.counts_extractors else [],
    output:
        ANALYSES,
    log:
        out.log("analyse"),
    params:
        state=lambda _: plan.analysis_state(),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("analysis.analyse")


rule write_report:
    input:
        out.analysis,
        out.metrics,
        out.clips,
    output:
        report(out.report, caption="../report/report.rst", category="Results"),
    log:
        out.log("write_report"),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("report.write_report")
