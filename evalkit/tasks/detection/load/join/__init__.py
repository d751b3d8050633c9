"""Which of the ground truth's images and classes each prediction refers to."""
