"""Generation by local expansion."""

from typing import Annotated, Literal

from pydantic import Field

from graphgpt.options.base import Options, option


class ExpansionOptions(Options):
    eigenvectors: Annotated[int, Field(ge=0, le=32)] = option(
        2, "of the coarser level, which tell its nodes apart; 0 gives them random vectors"
    )
    perturbation: Annotated[float, Field(ge=0, le=1)] = option(
        0.0, "chance that children of parents two hops apart are a candidate edge too"
    )
    residual: bool = option(True, "each layer adds to its input, instead of replacing it")
    denoiser: Literal["binary", "edm"] = option("binary", "predict log-odds of the two values, or regress as EDM does")
    noise_mean: Annotated[float, Field(ge=-5, le=5)] = option(0.0, "of the logarithm of the noise levels in training")
    noise_spread: Annotated[float, Field(gt=0, le=3)] = option(0.6, "the standard deviation of that logarithm")
