"""Three small networks for scikit-learn's 8 x 8 handwritten digits.

`python docs/digits.py` trains them, and saves each one's logits on the held-out half.
"""

import torch
from torch import nn

EPOCHS = 20
BATCH_SIZE = 64
LEARNING_RATE = 3e-3
BRIGHTEST_PIXEL = 16

example_inputs = torch.zeros(1, 1, 8, 8)


def linear() -> nn.Module:
    """One linear layer."""
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 10))


def mlp() -> nn.Module:
    """One hidden layer."""
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))


def cnn() -> nn.Module:
    """Two convolutions, and a linear layer."""
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(64 * 4 * 4, 10),
    )


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    """Train the model with Adam, and return it in eval mode."""
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    return model.eval()


if __name__ == "__main__":
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / BRIGHTEST_PIXEL, dtype=torch.float32)
    labels = torch.tensor(digits.target)
    for build in (linear, mlp, cnn):
        torch.manual_seed(0)
        model = train(build(), images[::2], labels[::2])
        logits = model(images[1::2]).detach()
        torch.save({"logits": logits, "labels": labels[1::2]}, f"{build.__name__}.pt")
