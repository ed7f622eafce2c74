"""The frame of a Zeek TSV log, and its escapes."""

import re

from netsentinel.support.times import moment


def header(path: str, columns: dict[str, str], opened: int) -> bytes:
    """`columns` maps each name to its Zeek type."""
    lines = [
        r"#separator \x09",
        "#set_separator\t,",
        "#empty_field\t(empty)",
        "#unset_field\t-",
        f"#path\t{path}",
        f"#open\t{_stamp(opened)}",
        "\t".join(["#fields", *columns]),
        "\t".join(["#types", *columns.values()]),
    ]
    return "".join(line + "\n" for line in lines).encode()


def footer(closed: int) -> bytes:
    return f"#close\t{_stamp(closed)}\n".encode()


def escape(text: str) -> str:
    """Text that stays one field, whatever it holds."""
    special = re.compile(r"[\x00-\x1f\x7f-\x9f]|^(?=-$|\(empty\)$).")
    return special.sub(lambda found: "".join(rf"\x{byte:02x}" for byte in found[0].encode()), text.replace("\\", r"\\"))


def _stamp(time: int) -> str:
    return moment(time).strftime("%Y-%m-%d-%H-%M-%S")
