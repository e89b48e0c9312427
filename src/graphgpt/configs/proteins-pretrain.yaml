# The paper's pre-training on ogbn-proteins.
preset: paper
size: base
layout: long
task: node
depth: 20
fan_out: 1
identity: true
rows: 2.0e+10
warmup: 0.05
batch_size: 1024
lr: 3.0e-4
clip: 5
drop_path: 0.1
embedding_dropout: 0.1
