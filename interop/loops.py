"""One of two processes that train for three epochs, stop in the second, and resume.

    python -m torch.distributed.run --nproc-per-node 2 -m interop.loops PACK OUT

Each loop is the one that the manual shows. It writes the rows that it saw to OUT/RANK.json.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import lightning
import torch
import transformers
from accelerate import Accelerator, DataLoaderConfiguration
from accelerate.state import AcceleratorState
from torch import distributed
from torch.utils.data import DataLoader

from corpus_packs import DataError, open_pack

EPOCHS, BATCH_SIZE, STOP = 3, 4, 9
rows, out = open_pack(sys.argv[1]), Path(sys.argv[2])
numbers = {tuple(rows[n].tolist()): n for n in range(len(rows))}
distributed.init_process_group("gloo")
rank, ranks = distributed.get_rank(), distributed.get_world_size()


def see(seen, epoch, ids):
    seen[epoch] += [numbers[tuple(row)] for row in ids.tolist()]


def with_order(seen, state=None, prepare=lambda loader: loader, **own):
    order = rows.order(batch_size=BATCH_SIZE, resume=state, **own)
    loader = prepare(DataLoader(rows.examples(), batch_sampler=order, num_workers=1))
    step = order.first_step
    for epoch in range(EPOCHS):
        for batch in loader:
            see(seen, epoch, batch["input_ids"])
            if (step := step + 1) == STOP:
                return with_order(seen, order.state(step), prepare, **own)
    return None


def torch_order(seen):
    with_order(seen, rank=rank, world_size=ranks)


def accelerate_order(seen):
    with_order(seen, prepare=Accelerator(cpu=True).prepare)


def accelerate_order_with_ranks(seen):
    with_order(seen, prepare=Accelerator(cpu=True).prepare, rank=rank, world_size=ranks)


def accelerate_order_dispatched(seen):
    dispatching = DataLoaderConfiguration(dispatch_batches=True)
    prepare = Accelerator(cpu=True, dataloader_config=dispatching).prepare
    order = rows.order(batch_size=BATCH_SIZE, rank=rank, world_size=ranks)
    loader = prepare(DataLoader(rows.examples(), batch_sampler=order))
    for epoch in range(EPOCHS):
        for batch in loader:
            see(seen, epoch, batch["input_ids"])


def torch_loader(seen, state=None):
    loader = rows.loader(batch_size=BATCH_SIZE, num_workers=1)
    if state:
        loader.load_state_dict(state)
    for epoch in range(EPOCHS):
        for batch in loader:
            see(seen, epoch, batch["input_ids"])
            if loader.state_dict()["step"] == STOP:
                return torch_loader(seen, json.loads(json.dumps(loader.state_dict())))
    return None


def accelerate_loader(seen, resumes=False):
    accelerator = Accelerator(cpu=True)
    loader = accelerator.prepare(rows.loader(batch_size=BATCH_SIZE))
    accelerator.register_for_checkpointing(loader)
    if resumes:
        accelerator.load_state(out / "accelerate")
    for epoch in range(EPOCHS):
        for batch in loader:
            see(seen, epoch, batch["input_ids"])
            if loader.state_dict()["step"] == STOP:
                accelerator.save_state(out / "accelerate")
                accelerator.wait_for_everyone()
                return accelerate_loader(seen, True)
    return None


def trainer(seen):
    class Model(torch.nn.Linear):
        def forward(self, input_ids, labels, position_ids):
            see(
                seen, training.state.global_step // -(-len(rows) // (BATCH_SIZE * ranks)), input_ids
            )
            return {"loss": super().forward(torch.ones(1)).sum()}

    class Stop(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            if state.global_step == STOP:
                control.should_save = control.should_training_stop = True

    for checkpoint in (None, True):
        AcceleratorState._reset_state(True)
        arguments = transformers.TrainingArguments(
            out / "trainer",
            num_train_epochs=EPOCHS,
            per_device_train_batch_size=BATCH_SIZE,
            use_cpu=True,
            ddp_backend="gloo",
            report_to=[],
            disable_tqdm=True,
        )
        training = transformers.Trainer(
            Model(1, 1), arguments, train_dataset=rows.examples(), callbacks=[Stop]
        )
        training.train(checkpoint)
        distributed.barrier()


class Module(lightning.LightningModule):
    def __init__(self, seen):
        super().__init__()
        self.seen, self.layer = seen, torch.nn.Linear(1, 1)

    def training_step(self, batch):
        see(self.seen, self.current_epoch, batch["input_ids"])
        return self.layer(torch.ones(1)).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def fit(seen, loader, saves_at=None, checkpoint=None, **options):
    saving = lightning.pytorch.callbacks.ModelCheckpoint(
        out / "lightning", "{step}", every_n_train_steps=saves_at, save_top_k=-1
    )
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    lightning.Trainer(
        accelerator="cpu",
        devices=ranks,
        strategy="ddp",
        max_epochs=EPOCHS,
        max_steps=saves_at or -1,
        callbacks=[saving],
        **quiet,
        **options,
    ).fit(Module(seen), loader, ckpt_path=checkpoint)
    distributed.barrier()


def lightning_loader(seen, stop=STOP):
    fit(seen, rows.loader(batch_size=BATCH_SIZE, num_workers=1), stop)
    checkpoint = out / "lightning" / f"step={stop}.ckpt"
    fit(seen, rows.loader(batch_size=BATCH_SIZE, num_workers=1), checkpoint=checkpoint)


def lightning_loader_stopped_between_epochs(seen):
    lightning_loader(seen, len(rows.loader(batch_size=BATCH_SIZE)))


def lightning_order(seen):
    def loader(state=None):
        order = rows.order(batch_size=BATCH_SIZE, rank=rank, world_size=ranks, resume=state)
        return DataLoader(rows.examples(), batch_sampler=order)

    fit(seen, loader(), use_distributed_sampler=False)
    for error, wrong, options in (
        (TypeError, loader(), {}),
        (DataError, loader(rows.order().state(1)), {"use_distributed_sampler": False}),
    ):
        try:
            fit(seen, wrong, **options)
        except error:
            continue
        raise AssertionError(f"Lightning ran without {error}")


if __name__ == "__main__":
    results = {name: defaultdict(list) for name in sys.argv[3:]}
    for name, seen in results.items():
        globals()[name](seen)
    (out / f"{rank}.json").write_text(json.dumps(results))
