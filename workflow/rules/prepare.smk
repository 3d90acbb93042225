localrules:
    create_cache,
    fetch_pose_weights,
    weights,


rule render_demo:
    output:
        directory(out.demo_videos),
    log:
        out.log("render_demo"),
    params:
        state=plan.demo_state(),
    threads: allocation.threads()
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("prepare.render_demo")


rule create_cache:
    output:
        CACHE_ROOT,
        touch(RECORDS_MARK),
    log:
        out.log("create_cache"),
    params:
        state=plan.cache_state(),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("prepare.create_cache")


rule fetch_pose_weights:
    input:
        RECORDS_MARK,
    output:
        out.pose_weights,
    log:
        out.log("fetch_pose_weights"),
    params:
        state=plan.pose_weights_state(),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("prepare.fetch_pose_weights")


rule weights:
    log:
        out.log("weights"),
    conda:
        "../envs/job.yaml"
    shell:
        plan.command("preflight.fetch_weights")
