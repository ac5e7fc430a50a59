"""`edgenir bench`: time a model on this machine."""

from typing import Any

import click

from edgenir.cli import options
from edgenir.cli.progress import progress_bar
from edgenir.cli.report import print_report, print_table
from edgenir.profiling import profile


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--seconds",
    type=click.FloatRange(0.01, 600),
    default=2.0,
    show_default=True,
    help="How long to spend on the warm timings.",
)
@options.format_option
def bench(model_path: str, seconds: float, output_format: str) -> None:
    """Time a model, or an exported .onnx or .tflite graph, on this machine."""
    with progress_bar(at_once=True) as progress:
        progress("Timing", 0, None)
        figures = profile(model_path, seconds)
    print_report(figures, output_format, lambda: _print_tables(figures))


def _print_tables(figures: dict[str, Any]) -> None:
    memory = figures["peak_memory_bytes"]
    facts = [
        ("model size", f"{figures['model_bytes'] / 1e3:.0f} kB"),
        ("cold start", f"{figures['cold_start_ms']:.0f} ms for a new process to give one result"),
        ("peak memory", f"{memory / 1e6:.1f} MB" if memory else "measured on Linux only"),
        (
            "throughput",
            "{spectra_per_second:,.0f} spectra/s in batches of {batch_size}".format(**figures),
        ),
    ]
    print_table(facts, title=figures["model"])
    stages = [list(stage.values()) for stage in figures["stages"]]
    print_table(stages, header=["one scan", "p50 ms", "p95 ms", "p99 ms"])
