# Once trained, SMURF is a plain file, as SFSNet is.
if plan.trains_smurf:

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
        threads: plan.threads(1)
        priority: 1
        resources:
            gpu=plan.gpus_a_job,
        shell:
            plan.command("smurf.train_smurf")
