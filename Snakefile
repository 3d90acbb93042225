include: "workflow/Snakefile"


# A default target is not inherited from an included file.
rule everything:
    default_target: True
    input:
        rules.all.input,
