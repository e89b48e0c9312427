# The paper's fine-tuning on ogbl-ppa.
preset: paper
size: base
task: edge
depth: 1
fan_out: 14
identity: true
negative_ratio: 1
negatives: global
epochs: 8  # 32 passes over a quarter of the edges
batch_size: 8192
lr: 3.0e-5
weight_decay: 0
drop_path: 0.1
