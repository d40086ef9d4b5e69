usage:
  mandatory-flags:
    desc: >-
      Install rubricate beside Snakemake first, with `pip install .` in a clone of this repository.
      The flags are those of its default profile, which let a stopped command resume.
    flags: --keep-going --rerun-incomplete --nolock
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: false
