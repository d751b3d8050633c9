"""From folders and tensors to pairs of masks and anomaly maps."""
