localrules:
    gather_extractors,
    make_bundle,


rule gather_extractors:
    input:
        RECORDS_MARK,
        out.pose_weights if plan.finds_skeletons else [],
        [*SFSNET, *SMURF] if plan.needs_maps else [],
    output:
        directory(out.extractors),
    log:
        out.log("gather_extractors"),
    params:
        state=plan.bundled_state(),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("bundles.gather_extractors")


rule make_bundle:
    input:
        out.extractors,
        out.run("{split}", FUSED).record,
        [out.run("{split}", stream).weights for stream in plan.settings.streams],
    output:
        directory(out.bundles / "{split}"),
    log:
        out.log("bundle-{split}"),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("bundles.make_bundle", "split")
