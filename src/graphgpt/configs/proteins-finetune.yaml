# The paper's fine-tuning on ogbn-proteins.
preset: paper
size: base
layout: long
task: node
depth: 20
fan_out: 1
identity: true
epochs: 16
batch_size: 128
lr: 3.0e-5
weight_decay: 0
drop_path: 0.1
layer_scale: 1.0
ema: 0.9999
