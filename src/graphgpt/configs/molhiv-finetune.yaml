# Fine-tuning on ogbg-molhiv. The paper has no recipe for it; this one follows molpcba's.
preset: paper
size: mini
epochs: 32
batch_size: 256
lr: 1.0e-3
weight_decay: 0
drop_path: 0.1
layer_scale: 1.0
