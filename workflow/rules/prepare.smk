localrules:
    list_clips,
    create_cache,
    fetch_pose_weights,
    fetch_backbone_weights,


rule list_clips:
    output:
        out.table,
    log:
        out.log("list_clips"),
    params:
        state=plan.table_state(),
    shell:
        plan.command("prepare.list_clips")


rule render_demo:
    output:
        directory(out.demo_videos),
    log:
        out.log("render_demo"),
    params:
        state=plan.demo_state(),
    threads: plan.threads(1)
    shell:
        plan.command("prepare.render_demo")


rule create_cache:
    output:
        CACHE_ROOT,
    log:
        out.log("create_cache"),
    shell:
        plan.command("prepare.create_cache")


rule fetch_pose_weights:
    output:
        out.pose_weights,
    log:
        out.log("fetch_pose_weights"),
    params:
        state=plan.pose_weights_state(),
    shell:
        plan.command("prepare.fetch_pose_weights")


rule fetch_backbone_weights:
    output:
        out.backbone_weights,
    log:
        out.log("fetch_backbone_weights"),
    params:
        state=plan.backbone_state(),
    shell:
        plan.command("prepare.fetch_backbone_weights")
