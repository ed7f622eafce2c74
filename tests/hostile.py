"""A DNS tunnel whose names attack whoever reads about it."""

from frames import RESOLVER, answer, query
from traffic import SERVER, scan

SCRIPT = "<script>document.title='run'</script>"
FORMULA = "=1+1;@sum(1)"


def hostile_traffic():
    """The tunnel's queries carry a script, and the host that it scans is named as a formula and as an image."""
    tunnel = [
        (
            n / 10,
            query(
                f"{SCRIPT}.{n:04x}9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822c.example".encode(), 16, sport=5000 + n
            ),
        )
        for n in range(1, 300)
    ]
    names = [(0, answer(b'"><img src=x onerror=alert(1)>.example', RESOLVER)), (0, answer(FORMULA.encode(), SERVER))]
    return names + tunnel + scan(range(1, 301), time=40)
