"""Three small networks for scikit-learn's 8 x 8 handwritten digits.

`python docs/digits.py` trains them, and saves each one's logits on the held-out half.
"""

import torch
from torch import nn

example_inputs = torch.zeros(1, 1, 8, 8)


def linear():
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 10))


def mlp():
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))


def cnn():
    first, second = nn.Conv2d(1, 32, 3, padding=1), nn.Conv2d(32, 64, 3, padding=1)
    head = nn.MaxPool2d(2), nn.Flatten(), nn.Linear(64 * 4 * 4, 10)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), *head)


def train(model, images, labels):
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(20):
        for batch in torch.randperm(len(images)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    return model.eval()


if __name__ == "__main__":
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
    labels = torch.tensor(digits.target)
    for build in (linear, mlp, cnn):
        torch.manual_seed(0)
        logits = train(build(), images[::2], labels[::2])(images[1::2]).detach()
        torch.save({"logits": logits, "labels": labels[1::2]}, f"{build.__name__}.pt")
