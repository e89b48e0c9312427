# The paper's pre-training on PCQM4M-v2.
preset: paper
size: base
rows: 1.0e+9
batch_size: 256
lr: 3.0e-4
