# The paper's pre-training on ogbl-ppa.
preset: paper
size: base
task: edge
depth: 1
fan_out: 14
identity: true
negative_ratio: 1
negatives: global
rows: 2.0e+10
warmup: 0.05
batch_size: 1024
lr: 3.0e-4
clip: 5
