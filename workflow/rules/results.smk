localrules:
    fuse,
    evaluate,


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
    shell:
        plan.command("results.fuse", "split")


rule evaluate:
    input:
        [out.run(split, FUSED).scores for split in plan.splits],
        [out.run(split, FUSED).ensembles for split in plan.splits],
    output:
        out.metrics,
        out.predictions,
    log:
        out.log("evaluate"),
    params:
        state=plan.results_state(),
    shell:
        plan.command("results.evaluate")


rule write_report:
    input:
        out.metrics,
        out.clips,
    output:
        out.report,
    log:
        out.log("write_report"),
    shell:
        plan.command("report.write_report")
