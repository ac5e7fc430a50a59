"""The names of the techniques. Reading them imports nothing heavy."""

TITLES = {
    "shap": "SHAP",
    "coefficients": "Coefficients",
    "saliency": "Saliency",
    "grad-cam": "Grad-CAM",
    "vip": "VIP",
}
MAX_SPECTRA = 500
