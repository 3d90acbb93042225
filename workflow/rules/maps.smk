localrules:
    index_maps,


rule extract_maps:
    input:
        SFSNET,
        SMURF,
        out.receipt("skeletons", "{batch}"),
    output:
        out.receipt("maps", "{batch}"),
    log:
        out.log("maps-{batch}"),
    params:
        state=plan.maps_state(),
    threads: allocation.threads(len(plan.batches))
    priority: BEFORE_STREAMS
    resources:
        gpu=allocation.gpus(),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("maps.extract_maps", "batch", gpu=True)


rule index_maps:
    input:
        receipts("maps"),
    output:
        MAP_INDEX,
    log:
        out.log("index_maps"),
    priority: BEFORE_STREAMS
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("maps.index_maps")
