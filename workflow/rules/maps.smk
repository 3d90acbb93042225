localrules:
    index_maps,


# Once trained, SFSNet is a plain file: one more video must not retrain it and so redo every map.
if plan.trains_sfsnet:

    rule train_sfsnet:
        input:
            SKELETON_INDEX,
            out.backbone_weights,
        output:
            out.sfsnet,
            out.sfsnet_record,
        log:
            out.log("train_sfsnet"),
        params:
            state=plan.sfsnet_state(),
        threads: plan.threads(1)
        priority: 1
        resources:
            gpu=plan.gpus_a_job,
        shell:
            plan.command("sfsnet.train_sfsnet")


rule extract_maps:
    input:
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
        receipts("maps"),
    output:
        MAP_INDEX,
    log:
        out.log("index_maps"),
    priority: 1
    shell:
        plan.command("maps.index_maps")
