# The paper's fine-tuning on ogbl-citation2.
preset: paper
size: medium
task: edge
depth: 1
fan_out: 14
identity: true
negative_ratio: 1
negatives: tail
epochs: 3.2  # 32 passes over a tenth of the edges
batch_size: 4096
lr: 3.0e-5
weight_decay: 0
drop_path: 0.05
