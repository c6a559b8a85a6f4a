batch_size: 64
decay: 0.0
dropout: 0.2
evaluate_at: []
learning_rate: 0.001
split: test
weight_decay: 0.0
width: 256
