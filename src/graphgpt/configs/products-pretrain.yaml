# The paper's pre-training on ogbn-products.
preset: paper
size: mini
stacking: sum
task: node
depth: 1
fan_out: 24
identity: false
rows: 2.0e+10
warmup: 0.05
batch_size: 4096
lr: 3.0e-4
clip: 5
