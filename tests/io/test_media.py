import imagecodecs
import numpy as np
import pandas as pd
import pytest

from mipll.estimators import BagClassifier
from mipll.io.embedding import text_backbone
from mipll.io.image_files import ImageFile
from mipll.io.pixels import deep_range, load_training_images, square_photo
from mipll.models.backbones import MULTILINGUAL_BACKBONE


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_dim_16_bit_images_keep_their_brightness(tmp_path, shape):
    noise, files = np.random.default_rng(0).integers(20, size=shape), []
    for name, level in (("dark.png", 20), ("light.png", 200)):
        (tmp_path / name).write_bytes(imagecodecs.png_encode((level + noise).astype(np.uint16)))
        files.append(ImageFile(name, tmp_path / name))
    photos = [np.asarray(square_photo(file, 8, deep_range(files))).mean() for file in files]
    for dark, light in (photos, load_training_images(files, None)[0].double().mean((1, 2, 3))):
        assert dark < 40 and light > 215


def test_text_without_spaces_is_learned(linear):
    random = np.random.default_rng(0)
    hidden, bags = random.integers(2, size=200), np.arange(200) // 2
    texts = [
        f"这家{random.choice(['饭店', '酒店', '商店'])}的服务{['很差', '很好'][y]}第{n}次" for n, y in enumerate(hidden)
    ]
    table = pd.DataFrame({"review": texts})
    model = BagClassifier("count", backbone="tfidf").fit(table, np.bincount(bags, hidden), groups=bags)
    assert (model.predict(table) == hidden).mean() > 0.95
    assert text_backbone(texts, None).name == MULTILINGUAL_BACKBONE
