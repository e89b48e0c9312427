"""Transformers on graphs, serialised along Eulerian paths.

Names are imported on first use, so that `import graphgpt` and `graphgpt --help` do not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphgpt.data.sources import load_dataset as load_dataset
    from graphgpt.data.store import GraphStore as GraphStore
    from graphgpt.errors import InputError as InputError
    from graphgpt.models.huggingface import GraphGPTConfig as GraphGPTConfig
    from graphgpt.models.huggingface import GraphGPTModel as GraphGPTModel
    from graphgpt.tokenization.tokenizer import GraphTokenizer as GraphTokenizer
    from graphgpt.workflows.compare import compare as compare
    from graphgpt.workflows.convert import convert as convert
    from graphgpt.workflows.demo import demo as demo
    from graphgpt.workflows.evaluate import evaluate as evaluate
    from graphgpt.workflows.finetune import finetune as finetune
    from graphgpt.workflows.generate import generate as generate
    from graphgpt.workflows.loading import load as load
    from graphgpt.workflows.model import Model as Model
    from graphgpt.workflows.predict import embed as embed
    from graphgpt.workflows.predict import predict as predict
    from graphgpt.workflows.prepare import prepare as prepare
    from graphgpt.workflows.pretrain import pretrain as pretrain
    from graphgpt.workflows.tokenize import tokenize as tokenize
    from graphgpt.workflows.transfer import transfer as transfer

__version__ = "0.1.0"

_HOMES = {
    "GraphGPTConfig": "models.huggingface",
    "GraphGPTModel": "models.huggingface",
    "GraphStore": "data.store",
    "GraphTokenizer": "tokenization.tokenizer",
    "InputError": "errors",
    "Model": "workflows.model",
    "compare": "workflows.compare",
    "convert": "workflows.convert",
    "demo": "workflows.demo",
    "embed": "workflows.predict",
    "evaluate": "workflows.evaluate",
    "finetune": "workflows.finetune",
    "generate": "workflows.generate",
    "load": "workflows.loading",
    "load_dataset": "data.sources",
    "predict": "workflows.predict",
    "prepare": "workflows.prepare",
    "pretrain": "workflows.pretrain",
    "tokenize": "workflows.tokenize",
    "transfer": "workflows.transfer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphgpt' has no attribute {name!r}")
    return getattr(import_module(f"graphgpt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
