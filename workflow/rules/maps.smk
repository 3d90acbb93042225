localrules:
    index_maps,


rule train_sfsnet:
    input:
        TABLE,
        ancient(SKELETON_INDEX),
        ancient(out.backbone_weights),
    output:
        out.sfsnet,
        out.sfsnet_record,
    log:
        out.log("train_sfsnet"),
    params:
        state=plan.sfsnet_state(),
        backbone=plan.backbone_state(),
    threads: plan.threads(1)
    priority: 1
    resources:
        gpu=plan.gpus_a_job,
    shell:
        plan.command("sfsnet.train_sfsnet")


rule extract_maps:
    input:
        TABLE,
        SFSNET,
        out.receipt("skeletons", "{batch}"),
    output:
        out.receipt("maps", "{batch}"),
    log:
        out.log("maps-{batch}"),
    params:
        state=plan.maps_state(),
    threads: plan.threads(len(plan.batches))
    priority: 1
    resources:
        gpu=plan.gpus_a_job,
    shell:
        plan.command("maps.extract_maps", "batch")


rule index_maps:
    input:
        TABLE,
        receipts("maps"),
    output:
        MAP_INDEX,
    log:
        out.log("index_maps"),
    priority: 1
    shell:
        plan.command("maps.index_maps")
