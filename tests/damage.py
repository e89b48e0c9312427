"""Seeded damage to files."""

import re

NUMBERS = [b"-1", b"0", b"255", b"4294967295", b"9" * 30, b"1e39", b"1e999", b"nan", b"0.5", b""]
SCRAPS = [*(bytes([byte]) for byte in b"\n\r\0\t ,;\"'[]{}()<>&#*+\\~:\xff\xe9"), b"&#55357;", b"\\ud800", b"\xff" * 4]


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, lines = rng.randrange(len(content) + 1), content.splitlines(keepends=True) or [b""]
        first, second = rng.randrange(len(lines)), rng.randrange(len(lines))
        match rng.choice(["cut", "drop", "insert", "byte", "byte", "number", "number", "swap", "line"]):
            case "cut":
                content = content[:at]
            case "drop":
                content = content[:at] + content[at + rng.randint(1, 8) :]
            case "insert":
                content = content[:at] + rng.choice(SCRAPS) + content[at:]
            case "byte":
                content = content[:at] + bytes([rng.randrange(rng.choice([20, 128, 256]))]) + content[at + 1 :]
            case "number" if numbers := list(re.finditer(rb"\d+", content)):
                start, stop = rng.choice(numbers).span()
                content = content[:start] + rng.choice(NUMBERS) + content[stop:]
            case "swap":
                lines[first], lines[second] = lines[second], lines[first]
                content = b"".join(lines)
            case "line":
                content = b"".join(lines[:first] + lines[first : first + 1] * rng.choice([0, 2]) + lines[first + 1 :])
    return content
