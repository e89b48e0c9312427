# The paper's pre-training on ogbl-citation2.
preset: paper
size: medium
task: edge
depth: 1
fan_out: 14
identity: true
negative_ratio: 1
negatives: tail
rows: 2.0e+10
warmup: 0.05
batch_size: 2048
lr: 1.0e-4
