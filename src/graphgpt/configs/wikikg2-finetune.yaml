# The paper's fine-tuning on ogbl-wikikg2.
preset: paper
size: base
task: edge
depth: 1
fan_out: 14
identity: true
negative_ratio: 1
negatives: local
epochs: 3.2  # 32 passes over a tenth of the triples
batch_size: 4096
lr: 3.0e-5
weight_decay: 0
drop_path: 0.1
balance: true
layer_scale: 1.0
