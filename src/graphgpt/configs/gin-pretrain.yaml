# Hu et al. (2020), the node-level stage. Add `--objective context` for context prediction.
model: gin
objective: masking
width: 300
layers: 5
dropout: 0.0
optimizer: adamw
lr: 0.001
schedule: constant
warmup: 0.0
weight_decay: 0.0
beta2: 0.999
clip: 0.0
batch_size: 256
epochs: 100
