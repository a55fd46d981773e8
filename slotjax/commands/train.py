import itertools
import logging
from argparse import Namespace

import jax
from etils import epath

from slotjax import run_files, runtime, workdir
from slotjax.commands.options import read_options, start_runtime
from slotjax.commands.tables import headline_table, score_tables
from slotjax.config import load_config
from slotjax.config.build import build_recipe
from slotjax.config.splits import split_for
from slotjax.corpora import load_corpus
from slotjax.errors import SlotjaxError
from slotjax.experiments.definition import folder_of_config
from slotjax.files import absolute, given_path
from slotjax.training import train

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    named = {
        "data.name": arguments.data,
        "data.value_lists": tuple(arguments.values or ()),
        "data.unlabelled": arguments.unlabelled,
        "data.encoding": arguments.encoding,
        "distill.teacher": arguments.teacher,
    }
    config = load_config(arguments.config, arguments.overrides | {key: value for key, value in named.items() if value})
    if not config.data.name:
        raise SlotjaxError("Give your data with --data=PATH, or a config that names some, such as --config=snips_adv.")
    runtime.compute_on_calling_thread()
    start_runtime(arguments)
    runtime.keep_freed_memory()
    folder = given_path(arguments.workdir or _next_workdir(arguments.config, arguments.overwrite))
    teacher = absolute(config.distill.teacher)
    if config.distill.teacher and (
        teacher == absolute(folder) or any(teacher.is_relative_to(absolute(folder) / name) for name in run_files.ALL)
    ):
        raise SlotjaxError(f"{folder} holds the teacher, which the run would replace. Choose another --workdir.")
    workdir.check_usable(folder, arguments.overwrite)

    # These follow from the hardware, which may have changed since the run began.
    before = workdir.unfinished_config(folder)
    for name in ("batch_size", "steps_per_call"):
        if not arguments.overwrite and config.train[name] is None:
            config.train[name] = before.get(f"train.{name}")

    corpus = split_for(config, load_corpus(config.data.name, arguments.valid, arguments.test, read_options(arguments)))
    sizes = ", ".join(f"{len(examples):,} {split}" for split, examples in corpus.splits().items())
    log.info("Sentences: %s. Devices: %d %s. Workdir: %s", sizes, jax.device_count(), jax.default_backend(), folder)
    splits = [split for split in corpus.splits() if split != "train"]
    recipe = build_recipe(config, corpus, bert_cache=arguments.bert_cache)
    results = train(
        recipe,
        corpus,
        folder,
        seeds=arguments.seeds,
        config=config.to_dict(),
        overwrite=arguments.overwrite,
        checkpoint_seconds=arguments.checkpoint_seconds,
    )
    if jax.process_index() > 0:
        return
    if arguments.seeds:
        rows = {f"{split}, seed {seed}": run[split] for split in splits for seed, run in results["seeds"].items()}
        print(headline_table(rows | {f"{split}, mean": results[split] for split in splits}), flush=True)
        log.info("Each seed's run is in %s.", folder / run_files.SEEDS)
    else:
        print(score_tables({split: results[split] for split in splits}), flush=True)
        log.info("Kept the model of epoch %d. Try: slotjax predict --model=%s TEXT", results["best_epoch"], folder)


def _next_workdir(config_name: str, overwrite: bool) -> epath.Path:
    """The first of runs/NAME, runs/NAME-2, ... that holds no finished run."""
    name = folder_of_config(config_name)
    folders = (epath.Path("runs", name if number == 1 else f"{name}-{number}") for number in itertools.count(1))
    return next(folder for folder in folders if overwrite or not run_files.is_finished(absolute(folder)))
