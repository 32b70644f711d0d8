"""Generated files in the formats of public ones that cannot ship: for benchmarks and tests."""

import h5py
import numpy as np

from voxelsight.core.categories.wordnet import wordnet

ROIS = ("V1", "V2", "V3", "V4", "LOC", "FFA", "PPA")
LAYERS = (*(f"cnn{n}" for n in range(1, 9)), "hmax1", "hmax2", "hmax3", "gist", "sift")


def pack(blocks):
    """Lay named blocks of columns side by side. Returns the matrix and each key's row."""
    blocks = {key: np.reshape(block, (len(block), -1)) for key, block in blocks.items()}
    owner = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    matrix = np.hstack(list(blocks.values()), dtype=float)
    return matrix, {key: np.where(owner == key, 1, np.nan) for key in blocks}


def add_voxel_keys(keys, rois=ROIS):
    voxels = np.flatnonzero(keys["VoxelData"] == 1)
    for roi, members in zip(rois, np.array_split(voxels, len(rois)), strict=True):
        keys[f"ROI_{roi}"] = np.isin(np.arange(len(keys["VoxelData"])), members) * 1.0
    keys["ROI_VC"] = keys["VoxelData"]
    places = np.zeros((3, len(keys["VoxelData"])))
    places[:, voxels] = np.random.default_rng(0).integers(-40, 40, (3, len(voxels)))
    keys.update({f"voxel_{a}": p * keys["VoxelData"] for a, p in zip("xyz", places, strict=True)})
    return keys


def write_h5(path, matrix, keys, spelling=("dataset", "metadata"), vmaps=None):
    with h5py.File(path, "w") as file:
        file[spelling[0]] = matrix
        file[f"{spelling[1]}/key"] = np.array(list(keys), dtype="S")
        file[f"{spelling[1]}/description"] = np.array(list(keys), dtype="S")
        file[f"{spelling[1]}/value"] = np.array(list(keys.values()))
        for key, texts in (vmaps or {}).items():
            for number, text in texts.items():
                file[f"vmap/{key}/{float(number)}"] = text.encode()


class SimulatedStudy:
    """Categories, pictures and voxels that share latent causes. Defaults are the real sizes."""

    def __init__(self, n_train=150, n_others=15322, n_units=1000, layers=LAYERS, test_ids=None):
        self.rng = rng = np.random.default_rng(0)
        tested = set() if test_ids is None else set(np.floor(test_ids))
        nouns = [int(wnid[1:]) for wnid in wordnet().ids[7000:30000] if int(wnid[1:]) not in tested]
        others = rng.choice(nouns, n_others + 50, replace=False)
        self.test_ids = others[:50] + 0.0101 if test_ids is None else np.asarray(test_ids)
        self.categories = np.r_[np.floor(self.test_ids), others[50:]]
        self.causes = rng.standard_normal((len(self.categories), 40))
        n_test = len(self.test_ids)
        shown = np.r_[np.repeat(np.arange(n_test, n_test + n_train), 8), np.arange(n_test)]
        train_ids = self.categories[shown[:-n_test]] + np.tile(np.arange(1, 9), n_train) * 1e-5
        self.image_ids, self.n_training = np.r_[train_ids, self.test_ids], len(train_ids)
        self.image_causes = self.causes[shown] + 0.5 * rng.standard_normal((len(shown), 40))
        self.loadings = {layer: rng.standard_normal((40, n_units)) for layer in layers}

    def features(self):
        n_test, n_means = len(self.test_ids), len(self.categories)
        causes = np.vstack([self.image_causes, self.causes]).astype("f4")
        counts = [self.n_training, n_test, n_test, n_means - n_test]
        return pack(
            {layer: causes @ loading.astype("f4") + 3 for layer, loading in self.loadings.items()}
            | {
                "FeatureType": np.repeat([1, 2, 3, 4], counts),
                "CatID": np.r_[np.floor(self.image_ids), self.categories],
                "ImageID": np.r_[self.image_ids, np.full(n_means, np.nan)],
            }
        )

    def trials(self, n_voxels=4466, n_seen=35, n_imagined=10, noise=40):
        """Blocks of one subject's file, with the trials in a random order."""
        tested = np.arange(self.n_training, len(self.image_ids))
        shown = np.r_[np.arange(self.n_training), tested.repeat(n_seen), tested.repeat(n_imagined)]
        types = np.repeat(
            [1, 2, 3], [self.n_training, len(tested) * n_seen, len(tested) * n_imagined]
        )
        order = self.rng.permutation(len(shown))
        shown, types = shown[order], types[order]
        voxels = self.image_causes[shown] @ self.rng.standard_normal((40, n_voxels))
        return {
            "VoxelData": voxels + noise * self.rng.standard_normal(voxels.shape),
            "DataType": types,
            "Run": np.arange(len(shown)) // 50 + 1,
            "stimulus_id": self.image_ids[shown],
        }

    def write(self, folder, subjects=("Subject1",), **sizes):
        folder.mkdir(parents=True, exist_ok=True)
        write_h5(folder / "ImageFeatures.h5", *self.features())
        for subject in subjects:
            matrix, keys = pack(self.trials(**sizes))
            write_h5(folder / f"{subject}.h5", matrix, add_voxel_keys(keys))
        (folder / "dataset.json").write_text('{"simulated": true}')


def write_biggan(path, resolution=128, width=128):
    """A checkpoint of the real architecture with random weights, in the released file format."""
    import torch
    from pytorch_pretrained_biggan import BigGAN, BigGANConfig, convert_tf_to_pytorch

    torch.manual_seed(0)
    released = getattr(convert_tf_to_pytorch, f"BigGAN{resolution}")
    model = BigGAN(BigGANConfig.from_dict({**released.to_dict(), "channel_width": width}))
    with torch.no_grad():
        model.generator.bn.weight.fill_(1)
        model.generator.bn.bias.zero_()
        model.embeddings.weight.normal_(0, 0.2)
        model.generator.layers[released.attention_layer_position].gamma.fill_(0.5)
        for name, buffer in model.named_buffers():
            if "running" in name:
                buffer += 0.2 * torch.rand_like(buffer)
        for _ in range(2):  # spectral norm settles only in training mode
            model(torch.randn(1, 128), torch.eye(1000)[:1], 1.0)
    torch.save(model.state_dict(), path, _use_new_zipfile_serialization=False)
    return model.eval()
