# The paper's fine-tuning on ogbn-products.
preset: paper
size: mini
stacking: sum
task: node
depth: 1
fan_out: 24
identity: false
epochs: 16
batch_size: 256
lr: 1.0e-4
weight_decay: 0
drop_path: 0.05
embedding_dropout: 0.05
dense_dropout: 0.05
mlp_dropout: 0.05
ema: 0.9999
