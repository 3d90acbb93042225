# Once trained, SMURF is a plain file, as SFSNet is.
if "smurf" in plan.untrained:

    rule train_smurf:
        input:
            RECORDS_MARK,
            out.demo_videos if plan.is_demo else [],
        output:
            *out.smurf,
        log:
            out.log("train_smurf"),
        params:
            state=states.smurf_state(plan.settings),
        threads: allocation.threads()
        priority: BEFORE_STREAMS
        resources:
            gpu=allocation.gpus(),
        conda:
            "../envs/job.yaml"
        shell:
            plan.command("extractor_training.train_smurf", gpu=True)
