run_files = out.run("{split}", "{stream}")


rule train_stream:
    input:
        SKELETON_INDEX,
        lambda wildcards: MAP_INDEX if uses_maps(wildcards.stream) else [],
        lambda wildcards: LIFTED_INDEX if plan.is_lifted(wildcards.stream) else [],
    output:
        run_files.weights,
        run_files.scores,
        run_files.one_clip_scores,
        run_files.validation_scores,
        run_files.curve,
        run_files.record,
    log:
        out.log("train-{split}-{stream}"),
    params:
        state=lambda wildcards: plan.stream_state(wildcards.split, wildcards.stream),
    # The longest start first, so that no core idles while the last one ends.
    priority: lambda wildcards: cost_rank(wildcards.stream)
    threads: allocation.threads(len(plan.splits) * len(plan.settings.streams), allocation.stream_devices)
    resources:
        gpu=allocation.gpus(allocation.stream_devices),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("recognisers.train_stream", "split", "stream", gpu=True)
