"""Plain versions of the methods, written straight from their equations.

The benchmarks time Voxelsight against these, and the tests check its numbers against them.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from skimage.color import rgb2gray
from skimage.metrics import structural_similarity
from sklearn.linear_model import LinearRegression, Ridge


def simulate_recordings(n_trials, n_voxels, n_units, seed=0, shared=0.13, smoothing=0.0):
    """Voxels and units that share 60 latent causes, plus 100 test trials."""
    rng = np.random.default_rng(seed)
    causes = rng.standard_normal((n_trials + 100, 60))
    voxels = shared * causes @ rng.standard_normal((60, n_voxels))
    voxels += rng.standard_normal(voxels.shape)
    if smoothing:
        voxels = gaussian_filter1d(voxels, smoothing, axis=1)
    units = causes @ rng.standard_normal((60, n_units)) / 8
    units += rng.standard_normal(units.shape)
    return voxels[:n_trials], units[:n_trials], voxels[n_trials:]


def per_unit_loop(train, features, test, n_voxels, fit_predict):
    """Horikawa and Kamitani's recipe, one unit at a time, in float64."""
    mean, scale = train.mean(axis=0), train.std(axis=0, ddof=1)
    train, test = (train - mean) / scale, (test - mean) / scale
    predictions = []
    for unit in features.T:
        target = (unit - unit.mean()) / unit.std(ddof=1)
        chosen = np.argsort(-np.abs(target @ train))[:n_voxels]
        predicted = fit_predict(train[:, chosen], target, test[:, chosen])
        predictions.append(predicted * unit.std(ddof=1) + unit.mean())
    return np.column_stack(predictions)


def scikit_learn(alpha=0.0):
    model = Ridge(alpha) if alpha else LinearRegression()
    return lambda train, target, test: model.fit(train, target).predict(test)


def sparse_with_pinv(train, target, test, n_steps=200):
    """Sparse regression by pseudo-inverse, in the dual form while voxels outnumber trials."""
    train, test = (np.column_stack([part, np.ones(len(part))]) for part in (train, test))
    n_trials = len(train)
    gram, moments = train.T @ train, train.T @ target
    active = np.arange(train.shape[1])
    priors = np.full(len(active), 1 / np.mean(train**2))
    for _ in range(n_steps):
        if n_trials < len(active):
            chosen = train[:, active]
            projected = chosen.T @ np.linalg.pinv((chosen * priors) @ chosen.T + np.eye(n_trials))
            weights = priors * (projected @ target)
            gains = priors * (projected * chosen.T).sum(axis=1)
        else:
            covariance = np.linalg.pinv(gram[np.ix_(active, active)] + np.diag(1 / priors))
            weights = covariance @ moments[active]
            gains = 1 - np.diag(covariance) / priors
        noise = max((target @ target - weights @ moments[active]) / n_trials, 1e-15)
        priors = np.sqrt(priors * weights**2 / (noise * np.maximum(gains, 1e-15)))
        kept = priors / priors.max() > 1e-10
        active, priors, weights = active[kept], priors[kept], weights[kept]
    return test[:, active] @ weights


def plain_ssim(one, other):
    return structural_similarity(
        rgb2gray(one),
        rgb2gray(other),
        gaussian_weights=True,
        sigma=1.5,
        use_sample_covariance=False,
        data_range=1,
    )


def plain_style_loss(content, style, vgg, style_weight=10):
    """Gatys's loss on VGG-16: conv4_2 for content, conv1_1 to conv5_1 for style."""
    import torch

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

    def measure(levels):
        x, outputs = (levels - mean) / deviation, []
        for layer in vgg.features[:26]:
            outputs.append(x := layer(x))
        rows = [outputs[index][0].flatten(1) for index in (1, 6, 11, 18, 25)]
        return outputs[20], [row @ row.T / row.shape[1] for row in rows]

    (wanted, own_grams), (_, wanted_grams) = measure(content), measure(style)

    def loss(levels):
        features, grams = measure(levels)
        errors = [
            (gram - target).square().sum() / (own.square().sum() + target.square().sum()) * 2
            for gram, own, target in zip(grams, own_grams, wanted_grams, strict=True)
        ]
        content_error = (features - wanted).square().sum() / wanted.square().sum()
        return content_error + style_weight * sum(errors) / len(errors)

    return loss


def plain_style_transfer(content, style, vgg, n_steps):
    """Float32 L-BFGS from the content picture, clamping as it goes."""
    import torch

    content, style = (
        torch.tensor(p).permute(2, 0, 1)[None].contiguous() / 255 for p in (content, style)
    )
    loss, levels = plain_style_loss(content, style, vgg), content.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([levels], max_iter=n_steps, max_eval=n_steps)

    def evaluate():
        levels.data.clamp_(0, 1)
        optimiser.zero_grad()
        value = loss(levels) * levels.numel()
        value.backward()
        return value

    optimiser.step(evaluate)
    return (levels.detach()[0].permute(1, 2, 0).clamp(0, 1) * 255).round().byte().numpy()
