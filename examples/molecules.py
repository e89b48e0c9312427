"""From a table of molecules to predictions: python examples/molecules.py OUT [STEPS]"""

import sys
from pathlib import Path

from rdkit import RDConfig

import graphgpt

out, steps = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 200
molecules = Path(RDConfig.RDDataDir, "NCI", "first_200.props.sdf")

metrics = graphgpt.finetune(molecules, target=["CLOGP"], out=out, steps=steps)
print("test:", metrics["test"])

model = graphgpt.load(out)
print("logP of ethanol and naphthalene:", model.predict(["CCO", "c1ccc2ccccc2c1"])[:, 0])
