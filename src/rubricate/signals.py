"""The signals that ask a process to end, on POSIX."""

import signal


def endings() -> list[int]:
    """Under `nohup`, a closed terminal is not among them."""
    hangs_up = signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if hangs_up else [])]
