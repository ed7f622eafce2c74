"""Who may read a file that another program follows."""

from pathlib import Path


def shared_mode(path: Path) -> int:
    """Logs and alerts hold people's browsing. The group may read them only in a folder shut to everybody else."""
    return 0o600 if path.parent.stat().st_mode & 0o001 else 0o640
