usage:
  mandatory-flags:
    desc: Give your videos, or leave `data` out to run the synthetic demo. Install the package first, with `pip install .`.
    flags: --config data=videos out=results/mine
  software-stack-deployment:
    conda: false
    singularity: false
    singularity+conda: false
  report: true
