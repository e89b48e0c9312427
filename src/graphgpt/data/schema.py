"""Which attributes a dataset's nodes, edges and graphs have."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

Level = Literal["node", "edge", "graph"]
LEVELS: tuple[Level, ...] = ("node", "edge", "graph")


@dataclass(frozen=True)
class Column:
    """One attribute: a whole number, a code into `categories`, or `width` real numbers."""

    level: Level
    name: str
    real: bool = False
    width: int = 1
    categories: tuple[str, ...] | None = None

    def __str__(self) -> str:
        return f"{self.level} {self.name}" + (f" ({self.width} real)" if self.real else "")


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...] = ()

    def discrete(self, level: Level) -> list[Column]:
        return [column for column in self.columns if column.level == level and not column.real]

    def real(self, level: Level) -> list[Column]:
        return [column for column in self.columns if column.level == level and column.real]

    def span(self, column: Column) -> slice:
        """Where a column, found by name, lies in its level's discrete or real matrix."""
        start = 0
        for other in self.real(column.level) if column.real else self.discrete(column.level):
            if other.name == column.name:
                return slice(start, start + other.width)
            start += other.width
        raise KeyError(str(column))

    @property
    def is_molecules(self) -> bool:
        return self.columns == MOLECULES.columns

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(column) for column in self.columns]

    @classmethod
    def from_json(cls, columns: list[dict[str, Any]]) -> Self:
        from pydantic import TypeAdapter  # here, since the processes that featurise need none

        return cls(TypeAdapter(tuple[Column, ...]).validate_python(columns))


def _features(level: Level, **values: str) -> list[Column]:
    return [Column(level, name, categories=tuple(names.split())) for name, names in values.items()]


_ELEMENTS = """H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr
Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re
Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm Md No Lr Rf Db Sg Bh Hs Mt Ds Rg Cn Nh
Fl Mc Lv Ts Og"""

# The codes are those of OGB's atom and bond features.
MOLECULES = Schema(
    (
        *_features(
            "node",
            element=_ELEMENTS + " misc",
            chirality="none cw ccw other misc",
            degree="0 1 2 3 4 5 6 7 8 9 10 misc",
            charge="-5 -4 -3 -2 -1 0 +1 +2 +3 +4 +5 misc",
            hydrogens="0 1 2 3 4 5 6 7 8 misc",
            radicals="0 1 2 3 4 misc",
            hybridisation="sp sp2 sp3 sp3d sp3d2 misc",
            aromatic="no yes",
            ring="no yes",
        ),
        *_features(
            "edge", bond="single double triple aromatic misc", stereo="none z e cis trans any", conjugated="no yes"
        ),
    )
)
