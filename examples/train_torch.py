"""Train a PyTorch forecaster on the Soft-DTW divergence, annealing gamma on the way."""

import torch
from trace_set import FUTURE, PAST, forecasting_task

from softwarp.torch import SoftDTWLoss

torch.manual_seed(0)
past, future = map(torch.tensor, forecasting_task("train"))
test_past, test_future = map(torch.tensor, forecasting_task("test"))

model = torch.nn.Sequential(torch.nn.Linear(PAST, 64), torch.nn.ReLU(), torch.nn.Linear(64, FUTURE))
optimiser = torch.optim.Adam(model.parameters(), 0.01)
loss, score = SoftDTWLoss(divergence=True), SoftDTWLoss(0.1, divergence=True)

for step in range(101):
    if step % 25 == 0:
        print(f"step {step:3}  test divergence {score(model(test_past), test_future):8.3f}")
    loss.gamma = 0.1 ** (step / 100)
    optimiser.zero_grad()
    loss(model(past), future).backward()
    optimiser.step()
