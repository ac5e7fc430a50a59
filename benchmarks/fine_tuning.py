"""Whether fine-tuning with rounding in the loop gets full int8 through the precision gate."""

from benchmarks import common  # isort: skip

from benchmarks.methods_table import training_and_test
from edgenir_converters.deep import tf
from edgenir_models.networks import quantize
from edgenir_models.training import train

CASES = [
    ("tecator", "fat", "cnn", None),
    ("tecator", "protein", "dnn", None),
    ("grain-micronir", "protein", "cnn", None),
    ("grain-micronir", "protein", "cnn-coconut", None),
    ("corn", "protein", "resnet", 240),
    ("corn", "protein", "spectra-vgg", 240),
]


def main():
    tf.config.threading.set_intra_op_parallelism_threads(1)
    quantize.could_win = lambda table: True
    common.print_header("Data", "Network", "int8", "Fine-tuned", "Gate", "int8 time / float's")
    for data_set, target, method, epochs in CASES:
        training, _ = training_and_test(data_set, target)
        model = train(training.spectra, target, method=method, epochs=epochs)
        rows = {row["precision"]: row for row in model.manifest.origin["precisions"]}
        plain, tuned = rows["int8"], rows[quantize.TUNED]
        common.print_row(
            f"{data_set} {target}",
            f"`{method}`",
            f"{plain['strain']:.2f}",
            f"{tuned['strain']:.2f}",
            tuned["gate"].replace("chosen", "passes"),
            f"{plain['milliseconds'] / rows['float32']['milliseconds']:.2f}",
        )


if __name__ == "__main__":
    main()
