"""The official molecule vocabulary, and where our tokens lie in it."""

from pathlib import Path

from graphgpt.data.schema import MOLECULES, Level
from graphgpt.errors import InputError, some
from graphgpt.options import TokenizerOptions
from graphgpt.tokenization.attributes import AttributeCoder
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import SPECIALS, Vocabulary

ORDERS = ("numeric", "string")  # of a column's values: 0, 1, 2, ... or 0, 1, 10, 100, ...
_SCOPE = 512
_LEVELS: tuple[Level, ...] = ("node", "edge")


def standard_tokens(order: str) -> list[str]:
    """The tokens by id, as the official code lists them for PCQM4Mv2."""
    tokens = ["<pad>", "<mask>", "<icl>", "<sep>", *(f"structure_{i}" for i in range(10)), "<gsum>"]
    tokens += ["<edge_in>", "<edge_out>", "<edge_bi>", "<edge_jump>", "<eos>", "<bos>", "<new>"]
    tokens += [*map(str, range(_SCOPE)), *(f"semantics_{i}" for i in range(10)), *(f"<{c}>" for c in "e.-0123456789")]
    for level in _LEVELS:
        columns = MOLECULES.discrete(level)
        tokens += [f"molecule#{level}#{i}" for i in range(len(columns))]
        for i, column in enumerate(columns):
            values = [f"molecule#{level}#{i}#{value}" for value in range(len(column.categories or ()))]
            tokens += sorted(values) if order == "string" else values
    return tokens


def read_tokens(path: Path) -> list[str]:
    """The tokens by id, from lines of `token id`. Padding is not listed."""
    try:
        pairs = (line.split() for line in path.read_text(encoding="utf-8").splitlines() if line.strip())
        by_id = {int(number): token for token, number in pairs}
        tokens = ["<pad>", *(by_id[number] for number in range(1, len(by_id) + 1))]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"Cannot read the vocabulary {path} ({error}). It must have lines of `token id`, with ids from 1."
        ) from error
    if missing := [token for token in standard_tokens("numeric") if "#" in token and token not in tokens]:
        raise InputError(f"{path} lacks the tokens {some(missing, 3)}. Only models of molecules can be loaded.")
    return tokens


def create_tokenizer(tokens: list[str]) -> GraphTokenizer:
    options = TokenizerOptions(walk="circuit", scope=sum(map(str.isdecimal, tokens)) or _SCOPE)
    return GraphTokenizer(options, AttributeCoder(MOLECULES, {}, (), options.digits))


def official_ids(tokens: list[str], vocabulary: Vocabulary) -> list[int]:
    """All official ids: one for each of our tokens, in our order, and then the others.

    Our tokens that theirs lack, such as `<unk>`, take the ids of tokens that no molecule has. No row of the head is
    then added or lost, so its softmax is the official one.
    """
    names = [*SPECIALS, *vocabulary.slots[0].token_names]
    for level in _LEVELS:
        for i, slot in enumerate(vocabulary.of_role(level)):
            default = f"molecule#{level}#{i}"
            names += [default, "<unk>", *(f"{default}#{value}" for value in range(len(slot.values)))]
    id_of = {token: number for number, token in enumerate(tokens)}
    if missing := [name for name in names if name not in id_of and name not in ("<graph>", "<none>", "<unk>")]:
        raise InputError(f"The official vocabulary lacks the tokens {some(missing)}. Use the one of the training.")
    unused = iter(sorted(set(range(len(tokens))) - {id_of.get(name) for name in names}))
    return [*(id_of[name] if name in id_of else next(unused, 0) for name in names), *unused]
