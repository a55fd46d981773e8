from argparse import Namespace

from slotjax.commands.options import read_options
from slotjax.errors import SlotjaxError
from slotjax.experiments.definition import Experiment, grid
from slotjax.experiments.loading import load_experiment, shipped_experiments


def run(arguments: Namespace) -> None:
    experiment = _experiment(arguments)
    # SciPy and JAX load only once the flags are known to be right.
    from slotjax.experiments.markup import markdown
    from slotjax.experiments.outputs import tables_from_results

    if experiment is None:
        print(markdown(tables_from_results(arguments.results, arguments.output)), end="")
        return
    from slotjax.experiments.running import run_experiment

    same_names = ("seeds", "valid", "test", "jobs", "together", "overwrite", "tables_only", "reuse", "output")
    summary, problems = run_experiment(
        experiment,
        arguments.workdir,
        overrides=arguments.overrides | ({"data.name": arguments.data} if arguments.data else {}),
        options=read_options(arguments),
        **{name: getattr(arguments, name) for name in same_names},
    )
    print(markdown(summary), end="", flush=True)
    if problems:
        raise SlotjaxError("\n- ".join(["The tables lack these runs:", *problems]))


def _experiment(arguments: Namespace) -> Experiment | None:
    """None for --results, whose file holds its own."""
    has_grid = arguments.config or arguments.vary or arguments.baseline
    if sum(map(bool, (arguments.name, arguments.results, has_grid))) > 1:
        raise SlotjaxError("Give one of: an experiment's name; --results; or --config, --vary and --baseline.")
    if arguments.results:
        if any(getattr(arguments, name) for name in ("seeds", "overrides", "data", "valid", "test", "reuse")):
            raise SlotjaxError("A results file fixes its seeds, settings and data. Give --results only an --output.")
        return None
    if arguments.name:
        return load_experiment(arguments.name)
    if not (has_grid or arguments.data):
        raise SlotjaxError(f"Give --config, --data, or an experiment: a file, {', '.join(shipped_experiments())}.")
    if len(vary := dict(arguments.vary)) < len(arguments.vary):
        raise SlotjaxError("--vary names a setting twice. Give all its values at once, as in KEY=1,2,3.")
    baseline = arguments.baseline or "1"
    baseline = None if baseline == "none" else int(baseline) if baseline.isdecimal() else baseline
    return grid(arguments.config or ["default"], vary, baseline)
