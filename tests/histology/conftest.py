import json

import numpy as np
import pytest


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """Folders of small, randomly initialised models, saved as a user's own would be."""
    import torch
    import transformers as hf

    layers = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    vit = layers | {"intermediate_size": 64, "image_size": 64, "patch_size": 16}
    resnet = {"embedding_size": 16, "hidden_sizes": [32, 32, 64, 64], "depths": [2, 1, 1, 1]}
    swin = {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 2}
    folders = {}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        models = {
            "vit": hf.ViTForImageClassification(hf.ViTConfig(**vit, initializer_range=0.1)),
            "resnet": hf.ResNetModel(hf.ResNetConfig(**resnet)),
            "dinov2": hf.Dinov2Model(hf.Dinov2Config(**layers, image_size=64, patch_size=8)),
            "registers": hf.Dinov2WithRegistersModel(hf.Dinov2WithRegistersConfig(**vit)),
            "ijepa": hf.IJepaModel(hf.IJepaConfig(**vit)),
            "clip": hf.CLIPModel(hf.CLIPConfig(vision_config=vit, text_config=layers)),
            "swin": hf.SwinModel(hf.SwinConfig(**swin, image_size=64)),
        }
    for name, model in models.items():
        folders[name] = folder = tmp_path_factory.mktemp(name)
        model.save_pretrained(folder)
        processing = {"size": 64, "image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4]}
        (folder / "preprocessor_config.json").write_text(json.dumps(processing))
    return folders


@pytest.fixture(scope="session")
def tissue():
    """A 12 x 10 grid of spots, 32 pixels apart, on an image whose halves differ in texture only.

    Returns the image, the spots and each spot's half.
    """
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:320, :384]
    waves = np.where(x < 192, np.sin(y * 0.8), np.sin(x * 0.25) * np.sin(y * 0.25) * 1.4)
    image = 140 + 50 * waves[..., None] + [30, -30, 10] + rng.normal(0, 12, (320, 384, 3))
    spots = np.c_[x[16::32, 16::32].ravel(), y[16::32, 16::32].ravel()].astype(float)
    return image.clip(0, 255).astype(np.uint8), spots, spots[:, 0] > 192
