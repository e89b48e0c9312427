"""What all options share: their types, and how they are read from flags, YAML files and keywords."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from graphgpt.errors import InputError

RECIPES = Path(__file__).parents[1] / "configs"
_LARGEST_CONFIG = 2**18
_LENGTHS = {"steps", "epochs", "rows"}

Count = Annotated[int, Field(ge=1)]
Walks = Annotated[int, Field(ge=1, le=4096)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
OneOrMore = BeforeValidator(
    lambda given: [given] if isinstance(given, str | int | float | Path) else [] if given is None else given
)
Names = Annotated[list[str], OneOrMore]


def option(default: Any, description: str) -> Any:
    return Field(default, description=description)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _find_config(path: Path) -> Path:
    """A file, or else the recipe of that name."""
    recipes = {recipe.stem: recipe for recipe in sorted(RECIPES.glob("*.yaml"))}
    if not path.expanduser().is_file() and str(path) not in recipes:
        raise InputError(f"There is no file {path}, and no recipe of that name. The recipes are: {', '.join(recipes)}.")
    return path.expanduser() if path.expanduser().is_file() else recipes[str(path)]


def read_config(path: Path) -> dict[str, Any]:
    import yaml

    try:
        if path.stat().st_size > _LARGEST_CONFIG:
            raise ValueError(f"it has more than {_LARGEST_CONFIG:,} bytes")
        # Aliases of aliases let a few lines stand for gigabytes.
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(path.read_bytes(), yaml.SafeLoader)):
            raise ValueError("it has an alias (*name); write the value out")
        content = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, ValueError, LookupError, AttributeError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form `option: value`.")
    return {str(name).replace("-", "_"): value for name, value in content.items()}


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """Checked options. What is given wins over its `config` file, and that over its `preset`."""
        given = dict(given)
        if config := given.pop("config", None):
            saved = cls.from_file(read_config(_find_config(Path(config))))
            replaced = _LENGTHS if _LENGTHS & given.keys() else set()
            given = {name: value for name, value in saved.items() if name not in replaced} | given
        if len(lengths := [flag(name) for name in sorted(_LENGTHS) if given.get(name)]) > 1:
            raise InputError(f"{' and '.join(lengths)} each set the length of training. Give only one.")
        try:
            return cls(**cls.presets.get(str(given.get("preset")), {}) | given)
        except ValidationError as error:
            raise InputError(" ".join(map(cls._explain, error.errors()))) from None

    @classmethod
    def from_file(cls, content: dict[str, Any]) -> dict[str, Any]:
        """The options that a YAML file with this content sets."""
        return content

    @classmethod
    def _explain(cls, problem: Any) -> str:
        name = str(problem["loc"][0])
        if problem["type"] != "extra_forbidden":
            return f"{flag(name)} cannot be {reprlib.repr(problem['input'])}. {problem['msg']}."
        return cls.no_such_option(name)

    @classmethod
    def no_such_option(cls, name: str) -> str:
        close = get_close_matches(name, cls.model_fields, n=1)
        return f"There is no option {flag(name)}." + (f" Did you mean {flag(close[0])}?" if close else "")

    def only(self, group: type["Options"]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in group.model_fields}

    def changed(self, names: Iterable[str]) -> list[str]:
        """The flags of those of these options that it has, and not at their defaults."""
        fields = type(self).model_fields
        return [flag(name) for name in names if name in fields and getattr(self, name) != fields[name].default]

    def with_defaults(self, **defaults: Any) -> Self:
        """A copy in which these defaults replace the options that are still `None` or empty."""
        return self.model_copy(update={k: v for k, v in defaults.items() if getattr(self, k) in (None, [])})

    def unless_given(self, **defaults: Any) -> Self:
        """A copy in which these defaults replace the usual ones."""
        unset = {name: value for name, value in defaults.items() if name not in self.model_fields_set}
        return self.model_copy(update=unset).with_defaults(**defaults)
