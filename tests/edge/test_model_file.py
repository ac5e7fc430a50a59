import io
import json
import pickle
import zipfile
from hashlib import sha256

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgenir
from edgenir.modelfile import archive
from edgenir_devices.errors import InputError, ModelError
from tests.helpers import mixtures


def resealed(model, edit):
    """The model's bytes after `edit(document, members)`, with every checksum made right."""
    with zipfile.ZipFile(io.BytesIO(model.content)) as source:
        members = {name: source.read(name) for name in source.namelist()}
    document = json.loads(members.pop("manifest.json"))
    edit(document, members)
    document["checksums"] = {name: sha256(body).hexdigest() for name, body in members.items()}
    return archive.seal({"manifest.json": json.dumps(document).encode(), **members})


def test_a_saved_model_gives_the_same_results(fat_model, fat_model_file):
    loaded, scans = edgenir.load(fat_model_file), mixtures(5, seed=1)
    assert list(loaded.predict(scans)) == list(fat_model.predict(scans))
    assert edgenir.Model.of(loaded.manifest).checksum == fat_model.checksum


@settings(max_examples=300)
@given(data=st.data())
def test_any_changed_byte_is_refused(fat_model, data):
    content = bytearray(fat_model.content)
    # Headers and the zip's directory are the likeliest places for a change to slip through.
    anywhere = st.integers(0, len(content) - 1)
    position = data.draw(st.one_of(anywhere, st.integers(-500, 60)))
    content[position] ^= data.draw(st.integers(1, 255))
    with pytest.raises(ModelError, match=r"damaged|not a model|limit"):
        edgenir.Model(bytes(content))


@given(share=st.floats(0.01, 0.9999))
def test_a_cut_file_is_refused(fat_model, share):
    with pytest.raises(ModelError, match="damaged"):
        edgenir.Model(fat_model.content[: int(share * len(fat_model.content))])


def test_a_newer_format_is_refused(fat_model):
    with pytest.raises(ModelError, match="newer format version 99"):
        edgenir.Model(resealed(fat_model, lambda document, _: document.update(format_version=99)))


def test_an_unknown_operator_is_named(fat_model):
    def edit(document, _):
        document["model"]["front"] = [{"operator": "os.system"}]

    with pytest.raises(ModelError, match=r"operator 'os\.system'"):
        edgenir.Model(resealed(fat_model, edit))


def test_a_failed_probe_is_refused(fat_model):
    def edit(document, _):
        document["model"]["heads"][0]["weight"] = 1.01

    with pytest.raises(ModelError, match="probe failed"):
        edgenir.Model(resealed(fat_model, edit))


def test_a_zip_that_unpacks_too_large_is_refused(fat_model, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 2**20)
    content = resealed(fat_model, lambda _, members: members.update(padding=bytes(2**21)))
    assert len(content) < 2**20
    with pytest.raises(ModelError, match="limit is 1 MiB"):
        edgenir.Model(content)


def test_loading_never_unpickles(fat_model, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    def edit(_, members):
        buffer = io.BytesIO()
        np.save(buffer, np.array([MakesFolder()]), allow_pickle=True)
        members["000.npy"] = buffer.getvalue()

    for content in (resealed(fat_model, edit), pickle.dumps(MakesFolder())):
        with pytest.raises(ModelError):
            edgenir.Model(content)
    assert not (tmp_path / "ran").exists()


def test_an_interrupted_save_leaves_the_old_model(fat_model, fat_model_file, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space"):
        edgenir.Model.of(fat_model.manifest._replace(name="new")).save(fat_model_file)
    assert edgenir.load(fat_model_file).name == "fat"
    assert list(fat_model_file.parent.iterdir()) == [fat_model_file]
