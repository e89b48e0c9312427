"""Every option, defined once for the command line, YAML files and Python.

`None` mostly means "derive it from the data and the device"; see `workflows/blueprints/`.
"""

from graphgpt.options.base import Options, flag, read_config
from graphgpt.options.data import (
    DataOptions,
    LabelOptions,
    Layout,
    RankingOptions,
    SamplerOptions,
    SplitOptions,
    TokenizerOptions,
)
from graphgpt.options.expansion import ExpansionOptions
from graphgpt.options.training import (
    CompareOptions,
    DeviceOptions,
    FinetuneOptions,
    GnnOptions,
    LoopOptions,
    MaskOptions,
    ModelOptions,
    OverwriteOptions,
    PretrainOptions,
    RunOptions,
    Size,
)
from graphgpt.options.transfer import DatasetOptions, EncodingOptions, TransferOptions
from graphgpt.options.verbs import (
    ConvertOptions,
    DecodingOptions,
    DemoOptions,
    EmbedOptions,
    EvaluateOptions,
    GenerateOptions,
    PredictOptions,
    PrepareOptions,
    TableOptions,
    TokenizeOptions,
)

__all__ = [
    "CompareOptions",
    "ConvertOptions",
    "DataOptions",
    "DatasetOptions",
    "DecodingOptions",
    "DemoOptions",
    "DeviceOptions",
    "EmbedOptions",
    "EncodingOptions",
    "EvaluateOptions",
    "ExpansionOptions",
    "FinetuneOptions",
    "GenerateOptions",
    "GnnOptions",
    "LabelOptions",
    "Layout",
    "LoopOptions",
    "MaskOptions",
    "ModelOptions",
    "Options",
    "OverwriteOptions",
    "PredictOptions",
    "PrepareOptions",
    "PretrainOptions",
    "RankingOptions",
    "RunOptions",
    "SamplerOptions",
    "Size",
    "SplitOptions",
    "TableOptions",
    "TokenizeOptions",
    "TokenizerOptions",
    "TransferOptions",
    "flag",
    "read_config",
]
