# The paper's fine-tuning on PCQM4M-v2.
preset: paper
size: base
epochs: 32
batch_size: 256
lr: 2.0e-4
drop_path: 0.1
ema: 0.9999
