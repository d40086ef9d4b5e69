"""Why a run ends before it has all its answers."""

from rubricate.providers.base import Fault, ServerLost

CAUSES = {
    "billing": "the provider reports a billing problem",
    "rate_limit": "the provider keeps refusing calls as over its rate limit",
    "queue_full": "the provider's batch queue is full",
    "setup": "the provider cannot be used as it is set up",
}


class Stopped(Exception):
    """The message continues "N answers are still to be asked for:", and says what to do."""


class OutOfMoney(Stopped):
    pass


class Interrupted(Stopped):
    pass


def stop_for(fault: Fault) -> Stopped:
    if isinstance(fault, ServerLost):
        return Interrupted(f"{fault.message.rstrip('.')}. Run snakemake again to go on.")
    return Stopped(
        f"{CAUSES.get(fault.kind, 'calls are failing')}: {fault.message.rstrip('.')}. "
        "When that is put right, run snakemake again."
    )
