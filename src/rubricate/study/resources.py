"""What a provider's jobs ask of a cluster, under the names of Snakemake's SLURM plugin."""

from pydantic import PositiveInt

from rubricate.study.document import Section


class Resources(Section):
    """What each job that asks this provider needs on a cluster. A retry asks for the same."""

    gpu: PositiveInt | None = None
    """The number of GPUs."""
    gpu_model: str | None = None
    """Their type, such as `a100`."""
    gres: str | None = None
    """In place of `gpu`, where the cluster wants `--gres`, such as `gpu:a100:1`."""
    cpus_per_task: PositiveInt | None = None
    """CPUs. By default 4 for a model that runs in the job, and else 1."""
    mem_mb: PositiveInt | None = None
    """Memory in megabytes. By default it follows the run's size, and grows on a retry."""
    runtime: PositiveInt | None = None
    """The time limit in minutes. By default it follows the run's size, and grows on a retry."""
    slurm_partition: str | None = None
    """The partition, if it is not the profile's."""
    slurm_account: str | None = None
    """The account, if it is not the profile's."""
    constraint: str | None = None
    """Features that the node must have."""
    qos: str | None = None
    """The quality of service."""
    slurm_extra: str | None = None
    """More arguments for `sbatch`."""
