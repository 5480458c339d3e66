"""The small files that a seeded portal lists."""

import random

ROWS = 50
PROVINCES = ("Córdoba", "Salta", "Neuquén")


def small_csv(seed: int) -> bytes:
    chance = random.Random(seed)
    lines = ["id,provincia,fecha,cantidad,monto,observaciones"] + [
        f"{row},{chance.choice(PROVINCES)},2026-03-{chance.randint(1, 28):02},"
        f"{chance.randint(1, 900)},{chance.uniform(1, 9999):.2f},lote {chance.randint(1, 99)}"
        for row in range(1, ROWS + 1)
    ]
    return "\n".join(lines).encode() + b"\n"
