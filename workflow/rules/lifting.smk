localrules:
    index_lifted,


rule lift_skeletons:
    input:
        out.receipt("skeletons", "{batch}"),
    output:
        out.receipt("lifted", "{batch}"),
    log:
        out.log("lifted-{batch}"),
    params:
        state=plan.lifter_state(),
    threads: allocation.threads(len(plan.batches))
    priority: BEFORE_STREAMS
    resources:
        gpu=allocation.gpus(),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("lifting.lift_skeletons", "batch", gpu=True)


rule index_lifted:
    input:
        receipts("lifted"),
    output:
        LIFTED_INDEX,
    log:
        out.log("index_lifted"),
    priority: BEFORE_STREAMS
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("lifting.index_lifted")
