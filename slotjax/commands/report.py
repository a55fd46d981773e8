from argparse import Namespace

from slotjax.report.writing import write_report


def run(arguments: Namespace) -> None:
    print(write_report(arguments.runs, arguments.output, arguments.split))
