# Hu et al. (2020), the graph-level stage.
model: gin
objective: supervised
width: 300
layers: 5
dropout: 0.2
optimizer: adamw
lr: 0.001
schedule: constant
warmup: 0.0
weight_decay: 0.0
beta2: 0.999
clip: 0.0
batch_size: 32
epochs: 100
