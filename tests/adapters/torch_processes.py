"""Do each job in this process and in two forked ones, and save the results as ``*.pt``.

It is a script, as a test process holds the threads of JAX and TensorFlow, which no fork survives.
"""

import os
import sys
from pathlib import Path

import torch
from torch import distributed

import softwarp as sw
from softwarp.torch import SoftDTWLoss


def data_loader():
    # Large enough for threads, which the parent has used before it forks.
    pairs = torch.randn(2, 2, 8, 600, 1, dtype=torch.float64)

    def gradients(pair):
        x = pair[0].clone().requires_grad_()
        return torch.autograd.grad(sw.soft_dtw(x, pair[1], threads=2).sum(), x)[0]

    torch.save([gradients(pair) for pair in pairs], "epoch.pt")
    loader = torch.utils.data.DataLoader(
        pairs, None, collate_fn=gradients, num_workers=2, multiprocessing_context="fork"
    )
    for epoch in range(2):
        torch.save(list(loader), f"epoch{epoch}.pt")


class Forecaster(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 6, dtype=torch.float64)
        gamma = torch.nn.Parameter(torch.tensor(0.5, dtype=torch.float64))
        self.loss = SoftDTWLoss(gamma, divergence=True, warp_penalty=0.1)

    def forward(self, inputs, targets):
        return self.loss(self.layer(inputs), targets)


def train(model, inputs, targets, name):
    for _ in range(3):
        model.zero_grad()
        # Two forward passes before one backward pass, between which the buffers are broadcast.
        (model(inputs, targets) + model(-inputs, -targets)).backward()
        for parameter in model.parameters():
            parameter.data -= 0.01 * parameter.grad
    torch.save([parameter.grad for parameter in model.parameters()], name)


def train_half(rank, model, inputs, targets):
    store = Path("store").absolute().as_uri()
    distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    shared = torch.nn.parallel.DistributedDataParallel(model)
    train(shared, inputs[rank::2], targets[rank::2], f"rank{rank}.pt")
    # It must not outlive the group: it would join Gloo's thread while it holds the GIL, which that
    # thread may be waiting for.
    del shared
    distributed.barrier()
    distributed.destroy_process_group()


def data_parallel():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    job = Forecaster(), torch.randn(4, 3).double(), torch.randn(4, 5).double()
    torch.multiprocessing.start_processes(train_half, job, nprocs=2, start_method="fork")
    train(*job, "rank.pt")


if __name__ == "__main__":
    torch.manual_seed(0)
    data_loader()
    data_parallel()
