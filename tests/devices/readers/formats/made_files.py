"""Small files of each format, written from the published layouts. All values are invented."""

import io
import struct

import numpy as np

AXIS = np.arange(1100.0, 1180, 2)
VALUES = (0.4 + np.arange(3)[:, None] / 8 + np.sin(AXIS / 9) / 4).round(4)


def foss(deleted=(), segments=((1100, 2, 1178),)):
    sizes = [round((end - start) / step) + 1 for start, step, end in segments]
    header = bytearray(896)
    struct.pack_into("<5H", header, 0, 2, 3 - len(deleted), len(deleted), 40, 2)
    struct.pack_into("<21s9s", header, 130, b"NIRS 6500", b"4711")
    struct.pack_into(f"<{1 + len(sizes)}H", header, 160, len(sizes), *sizes)
    struct.pack_into("<H", header, 202, 1)
    for index, segment in enumerate(segments):
        for offset, value in zip((204, 232, 260), segment, strict=True):
            struct.pack_into("<f", header, offset + 4 * index, value)
    struct.pack_into("<16s16s", header, 384, b"Protein", "Stärke\0old".encode("cp1252"))
    records = [
        struct.pack("<15s?240x", f"W{row}".encode(), row in deleted)
        + struct.pack("<40f96x2f120x", *values, 11.41 + row, 60.2 * row)
        for row, values in enumerate(VALUES)
    ]
    return bytes(header) + b"".join(records) + bytes(16 * 3)


def asd(mark=b"as7", white=True):
    header = bytearray(mark + bytes(481))
    struct.pack_into("<B4xffB4xH", header, 186, 1, 1100, 2, 2, 40)
    if mark == b"ASD":
        return bytes(header) + VALUES[0].tobytes()
    between = struct.pack("<H16xH4s", 0xFFFF * white, 4, b"tile")
    return bytes(header) + (VALUES[0] * AXIS).tobytes() + between + AXIS.tobytes()


def old_spc():
    header = struct.pack("<BchfffBB206x", 0, b"M", 2, 40, 1100, 1178, 3, 2)
    halves = [divmod(round(value * 2**30), 2**16) for value in VALUES[0]]
    return header + bytes(32) + np.array(halves, "<u2").tobytes()


def _lines(gap, *columns):
    rows = zip(AXIS, *columns, strict=True)
    return "".join(gap.join(f"{value:.4f}" for value in row) + "\n" for row in rows)


def sed(heading="Reflect. [1.0]"):
    return (
        "Comment: oats\nVersion: 2.3\nInstrument: PSR+3500_SN1 [3]\nChannels: 40\nData:\n"
        f"Wvl\tNorm. DN (Ref.)\tNorm. DN (Target)\t{heading}\n"
        + _lines("\t", AXIS, AXIS * VALUES[0], VALUES[0])
    ).encode()


def sig():
    return (
        "/*** Spectra Vista SIG Data ***/\nname= oats.sig\ninstrument= HI: 1 (HR-1024i)\n"
        "external data mask= 0\ncomm= \ndata= \n" + _lines("  ", AXIS, AXIS * VALUES[0], VALUES[0])
    ).encode()


def jaz():
    return (
        "Jaz Data File\nSpectrometers: JAZ1\n>>>>>Begin Processed Spectral Data<<<<<\n"
        "W\tD\tR\tS\tP\n"
        + _lines("\t", AXIS / 9, AXIS * 2, AXIS + 1, VALUES[0])
        + ">>>>>End Processed Spectral Data<<<<<\n"
    ).encode()


def jcamp(title="oats", y_units="ABSORBANCE", labels="", values=VALUES[0]):
    return (
        f"##TITLE= {title}\n##JCAMP-DX= 4.24\n##XUNITS= NANOMETERS\n##YUNITS= {y_units}\n"
        f"##FIRSTX= 1100\n##LASTX= 1178\n##NPOINTS= 40\n{labels}\n##XYDATA= (X++(Y..Y))\n"
        f"1100 {' '.join(map(str, values))}\n##END=\n"
    ).encode()


def mat(**variables):
    from scipy.io import savemat

    savemat(file := io.BytesIO(), variables)
    return file.getvalue()
