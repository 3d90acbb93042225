# Once trained, SFSNet is a plain file: one more video must not retrain it and so redo every map.
# So is each of its branches, while only the other one has to be trained again.
if "flow_branch" in plan.untrained:

    rule train_flow_branch:
        input:
            RECORDS_MARK if plan.settings.sfsnet.flow_data else SKELETON_INDEX,
            SMURF,
        output:
            *out.flow_branch,
        log:
            out.log("train_flow_branch"),
        params:
            state=states.flow_branch_state(plan.settings),
        threads: allocation.threads()
        priority: BEFORE_STREAMS
        resources:
            gpu=allocation.gpus(),
        conda:
            "../envs/job.yaml"
        shell:
            plan.command("extractor_training.train_flow_branch", gpu=True)


if "image_branch" in plan.untrained:

    rule train_image_branch:
        input:
            RECORDS_MARK if plan.settings.sfsnet.image_data else SKELETON_INDEX,
        output:
            *out.image_branch,
        log:
            out.log("train_image_branch"),
        params:
            state=states.image_branch_state(plan.settings),
        threads: allocation.threads()
        priority: BEFORE_STREAMS
        resources:
            gpu=allocation.gpus(),
        conda:
            "../envs/job.yaml"
        shell:
            plan.command("extractor_training.train_image_branch", gpu=True)


if "sfsnet" in plan.untrained:

    rule join_sfsnet:
        localrule: True
        input:
            RECORDS_MARK,
            *out.flow_branch,
            *out.image_branch,
        output:
            *out.sfsnet,
        log:
            out.log("join_sfsnet"),
        params:
            state=states.sfsnet_state(plan.settings),
        threads: allocation.threads()  # as index_skeletons does, for the maps
        priority: BEFORE_STREAMS
        conda:
            "../envs/job.yaml"
        shell:
            plan.command("join.join_sfsnet")
