"""Seeded damage, for the tests that fuzz a reader."""

_INSERTS = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"',;|/_#!@=()<>{}+-.09eA\xff"),
    "é\N{MINUS SIGN}".encode(),
    b"1e999",
    b"9" * 30,
]


def mangled(content, rng):
    """With one to three slips: something added, lost, overwritten or repeated, or the end cut off."""
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content) + 1)
        end, new = (
            at + rng.choice([0, 0, 1, 1, 1, 2, 8, 999]),
            rng.choice([b"", rng.choice(_INSERTS), content[at:][:9]]),
        )
        content = content[:at] + new + content[end:]
    return content
