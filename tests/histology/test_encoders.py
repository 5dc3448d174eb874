import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from parcella import ImageSettings, InputError
from parcella.histology.encoders import load_encoder
from parcella.histology.features import encode, patch_features
from parcella.histology.patches import Patches, PatchSet
from parcella.histology.slides import Slide

CPU = torch.device("cpu")


@pytest.fixture
def patches(tissue):
    return PatchSet([Patches(Slide([tissue[0]]), tissue[1], 32)], 64)


@pytest.mark.parametrize("name", ["vit", "resnet", "dinov2", "clip", "swin", "registers", "ijepa"])
def test_features_are_those_of_transformers_itself(tiny_models, patches, name):
    encoder = load_encoder(ImageSettings(encoder=tiny_models[name]))
    model = transformers.AutoModel.from_pretrained(tiny_models[name])
    spots = np.array([3, 77, 119])
    values = (patches[spots] / 255 - [0.5, 0.4, 0.3]) / [0.2, 0.3, 0.4]
    with torch.no_grad():
        model = model.vision_model if name == "clip" else model
        hidden = model(torch.tensor(values).float().permute(0, 3, 1, 2)).last_hidden_state
    pooled = hidden.flatten(2).mean(2) if name == "resnet" else hidden.mean(1)
    expected = pooled if name in ("resnet", "swin", "ijepa") else hidden[:, 0]
    np.testing.assert_allclose(encode(encoder, patches, CPU)[spots], expected, atol=1e-4)


@pytest.mark.parametrize(("name", "small"), [("vit", 16), ("resnet", 32), ("dinov2", 16)])
def test_a_few_pixels_get_a_small_input(tiny_models, name, small):
    encoder = load_encoder(ImageSettings(encoder=tiny_models[name]))
    assert (encoder.side_for(7), encoder.side_for(500)) == (small, 64)


def test_without_a_network_the_error_says_what_to_do(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"name a folder.*without the image") as raised:
        load_encoder(ImageSettings(encoder="never/downloaded"))
    assert "\n" not in str(raised.value)


def test_a_gpu_out_of_memory_gets_one_line_with_the_remedy(tissue):
    def too_large(images):
        raise torch.OutOfMemoryError("CUDA out of memory.\nSee the documentation.")

    sections = [Patches(Slide([tissue[0]]), tissue[1], 32)]
    with pytest.raises(InputError, match=r"\AThe GPU .* encoding the image: lower input_size.*\Z"):
        patch_features(sections, ImageSettings(encoder=too_large), None, 0)


def test_code_pickles_and_missing_weights_are_refused(tiny_models, tmp_path):
    folder = shutil.copytree(tiny_models["vit"], tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    settings = ImageSettings(encoder=folder)

    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(InputError, match="lacks weights"):
        load_encoder(settings)

    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    with pytest.raises(InputError, match="custom code"):
        load_encoder(settings)
    assert not (tmp_path / "ran").exists()

    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="could not be loaded"):
        load_encoder(settings)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"no file named model\.safetensors"):
        load_encoder(settings)


@pytest.mark.parametrize("wrong", [lambda x: x, lambda x: x[:1, 0, 0], lambda x: x[:, 0, 0] / 0])
def test_a_callable_must_return_a_finite_row_for_each_patch(patches, wrong):
    with pytest.raises(InputError, match=r"must return finite \(patches, features\)"):
        encode(load_encoder(ImageSettings(encoder=wrong)), patches, CPU)
