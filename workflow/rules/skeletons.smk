localrules:
    index_skeletons,
    clip_statuses,


if plan.table.skeletons:

    rule import_skeletons:
        input:
            CACHE_ROOT,
        output:
            out.receipt("skeletons", "{batch}"),
        log:
            out.log("skeletons-{batch}"),
        params:
            state=lambda wildcards: plan.skeletons_state(wildcards.batch),
        conda:
            "../envs/job.yaml"
        shell:
            plan.command("skeletons.import_skeletons", "batch")

elif plan.settings.keypoints:

    rule attach_keypoints:
        input:
            CACHE_ROOT,
            out.demo_videos if plan.is_demo else [],
        output:
            receipts("skeletons"),
        log:
            out.log("attach_keypoints"),
        params:
            state=lambda _: plan.keypoints_state(),
        threads: allocation.threads()
        conda:
            "../envs/job.yaml"
        shell:
            plan.command("skeletons.attach_keypoints")

else:

    rule extract_skeletons:
        input:
            CACHE_ROOT,
            out.pose_weights,
            out.demo_videos if plan.is_demo else [],
        output:
            out.receipt("skeletons", "{batch}"),
        log:
            out.log("skeletons-{batch}"),
        params:
            state=lambda wildcards: plan.skeletons_state(wildcards.batch),
        threads: allocation.threads(len(plan.batches), on_cards=plan.settings.pose.can_use_gpu)
        resources:
            gpu=allocation.gpus() if plan.settings.pose.can_use_gpu else 0,
        conda:
            "../envs/job.yaml"
        shell:
            plan.command("skeletons.extract_skeletons", "batch", gpu=True)


rule index_skeletons:
    input:
        receipts("skeletons"),
    output:
        SKELETON_INDEX,
    log:
        out.log("index_skeletons"),
    # It needs one core. Claiming all frees them together, so that SFSNet's training can start
    # next; otherwise one-core streams keep taking each core that falls free.
    threads: allocation.threads()
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("skeletons.index_skeletons")


rule clip_statuses:
    input:
        receipts("skeletons"),
    output:
        out.clips,
    log:
        out.log("clip_statuses"),
    params:
        state=lambda _: plan.table_state,
    priority: BEFORE_STREAMS + 1  # a later job's error may send the user to this file
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("skeletons.write_clip_statuses")
