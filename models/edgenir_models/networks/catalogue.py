"""The names of the network methods. Reading them needs no TensorFlow."""

NETWORK_METHODS = (
    "cnn",
    "cnn-puree",
    "cnn-coconut",
    "cnn-sap",
    "cnn-rice",
    "dnn",
    "alexnet",
    "s-alexnet",
    "resnet",
    "googlenet",
    "mobilenet-v2",
    "efficientnet-b0",
    "resnext",
    "deepspectra",
    "spectra-vgg",
    "multi-block",
    "single-block",
    "cnn-2d",
    "alexnet-2d",
    "resnet-2d",
)
