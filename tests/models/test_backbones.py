import pytest
import torch
from PIL import Image

from mipll.models import backbones


def test_each_item_is_read_once_and_comes_back_in_its_place(tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(
        backbones, "_read_texts", lambda _, texts: read.extend(texts) or torch.tensor([[len(text)] for text in texts])
    )
    backbones.embed_texts(["ccc", "a"], store=tmp_path)
    assert backbones.embed_texts(["ccc", "bb", "a", "bb"], store=tmp_path).tolist() == [[3], [2], [1], [2]]
    assert read == ["a", "ccc", "bb"]


def test_the_default_backbones_put_like_things_together():
    cat, kitten, tax = backbones.embed_texts(["The cat sleeps.", "A kitten naps.", "Taxes are due in April."])
    assert cat @ kitten > cat @ tax + 0.3
    images = [Image.new("RGB", (9, 9), "red"), Image.new("RGB", (20, 9), "red"), Image.radial_gradient("L")]
    red, wide, other = backbones.embed_images(images, side=28)
    assert torch.cosine_similarity(red, wide, dim=0) == pytest.approx(1, abs=1e-3)
    assert torch.cosine_similarity(red, other, dim=0) < 0.95


def test_the_end_of_a_long_text_counts():
    start = "and so on " * 300
    pets, taxes, cat = backbones.embed_texts(
        [start + "The cat sleeps. " * 99, start + "Taxes are due. " * 99, "A cat."]
    )
    assert cat @ pets > cat @ taxes + 0.05


@pytest.fixture
def clip(tmp_path):
    """A folder with a tiny CLIP of random weights, and a function that draws them anew."""
    import transformers

    def draw(seed):
        torch.manual_seed(seed)
        size = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.CLIPConfig(text_config=size, vision_config=size | {"image_size": 16, "patch_size": 8})
        transformers.CLIPModel(config).save_pretrained(tmp_path / "clip")

    draw(0)
    (tmp_path / "clip/preprocessor_config.json").write_text('{"image_processor_type": "CLIPImageProcessor"}')
    return str(tmp_path / "clip"), draw


def test_clip_reads_any_side_and_changed_weights_are_never_taken_from_the_store(clip, tmp_path):
    (folder, draw), images = clip, [Image.radial_gradient("L")]
    pinned, before = backbones.Backbone.of_images(folder, 32), backbones.embed_images(images, folder, store=tmp_path)
    draw(1)
    assert before.shape == (1, 8) and not torch.allclose(before, backbones.embed_images(images, folder, store=tmp_path))
    with pytest.raises(ValueError, match="has changed since the model was trained"):
        backbones.embed_images(images, pinned)


def test_a_models_own_pooling_and_prefix(clip, tmp_path):
    (tmp_path / "clip/1_Pooling").mkdir()
    (tmp_path / "clip/1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    (tmp_path / "clip/config_sentence_transformers.json").write_text(
        '{"prompts": {"a": "q: "}, "default_prompt_name": "a"}'
    )
    found = backbones.Backbone.of_texts(clip[0])
    assert (found.pooling, found.prefix) == ("cls", "q: ")
    states = torch.arange(6.0).view(1, 3, 2)
    pooled = [backbones._pooled(states, torch.tensor([[1, 1, 0]]), mode) / 2 for mode in ("cls", "mean", "lasttoken")]
    assert torch.cat(pooled).tolist() == [[0, 1], [1, 2], [2, 3]]
