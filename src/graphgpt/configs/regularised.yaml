# The paper's fine-tuning regularisers, on the default architecture.
attention_dropout: 0.1
drop_path: 0.1
ema: 0.999
weight_decay: 0.02
