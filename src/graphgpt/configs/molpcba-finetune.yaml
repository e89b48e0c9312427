# The paper's fine-tuning on ogbg-molpcba.
preset: paper
size: mini
epochs: 32
batch_size: 256
lr: 1.0e-3
weight_decay: 0
drop_path: 0.1
layer_scale: 1.0
ema: 0.9999
