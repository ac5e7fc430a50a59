"""Why a picture cannot be measured."""

from edgenir_devices.spectra import Reason

EMPTY = Reason(
    "no-fruit",
    "There is no fruit in the picture. Place one in view, and check the light and the colour.",
)
TWO_FRUITS = Reason("two-fruits", "There is more than one fruit in view. Show one at a time.")
CHANGED = Reason(
    "fruit-changed", "The pictures are not all of one fruit. Leave it in view until it is graded."
)
CUT = Reason(
    "cut-by-edge", "The fruit is cut by the edge of the picture. Centre it, or raise the camera."
)
BACKGROUND = Reason(
    "background",
    "The background has a fruit's colour, or the fruit fills the picture to its edge. "
    "Use a plain white, grey, black or blue background that shows all round the fruit.",
)
ODD_SHAPE = Reason(
    "odd-shape",
    "The outline is not that of one whole fruit. Clear the background, and check the light.",
)
BITTEN = Reason(
    "odd-shape",
    "A part of the fruit is missing, or has a blemish of the background's colour. "
    "Look at its rim, or use a blue background.",
)
TOO_SMALL = Reason(
    "too-small", "The fruit is under 40 pixels wide, too few to measure. Lower the camera."
)
NO_SOUND_SKIN = Reason(
    "no-sound-skin",
    "Most of the skin is brown, dark or pale, and not green, yellow or red. "
    "If the fruit is sound, check the light.",
)
GLARE = Reason("glare", "Glare, or something white, hides too much of the skin. Diffuse the light.")
NO_COLOUR = Reason("no-colour", "The picture is black and white. Take it in colour.")

#: These are about a whole fruit, which has not left the view.
OF_THE_SKIN = (NO_SOUND_SKIN, GLARE, BITTEN)


class UnmeasurableError(Exception):
    """Ends the work on one picture. It never leaves this package: a bad sample is a result."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.text)
        self.reason = reason
