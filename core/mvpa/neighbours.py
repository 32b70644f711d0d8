"""Which features lie near each other. Graphs are sparse, of shape (n_features, n_features)."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.spatial import KDTree

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError
from voxelsight.core.mvpa.geometry import N_VERTICES, Geometry, Surface, Volume

MAX_NEIGHBOURS = 1000
_GRID_SLACK = 1e-3  # mm; rounding in an affine must not decide about voxels on the sphere's rim


def within(geometry: Geometry, radius: float) -> csr_array:
    """Link each feature to itself and to those within ``radius`` millimetres."""
    tree = KDTree(geometry.coordinates)
    reach = radius + _GRID_SLACK * isinstance(geometry, Volume)
    probes = tree.data[:: max(tree.n // 200, 1)]
    if (most := tree.query_ball_point(probes, reach, return_length=True).max()) > MAX_NEIGHBOURS:
        raise InputError(
            f"A radius of {radius:g} mm takes in {most:,} features, and the limit is "
            f"{MAX_NEIGHBOURS:,}. Choose a smaller one, and check that coordinates are in mm."
        )
    pairs = tree.query_pairs(reach, output_type="ndarray")
    return csr_array(_graph(pairs, tree.n) + eye_array(tree.n))


def touching(geometry: Geometry | None) -> csr_array | None:
    """Link voxels that share a face, or vertices that share an edge."""
    if isinstance(geometry, Volume):
        pairs = KDTree(geometry.voxels).query_pairs(1.01, output_type="ndarray")
        return _graph(pairs, len(geometry.places))
    if isinstance(geometry, Surface):
        faces = np.concatenate([geometry.faces[0], geometry.faces[1].astype(int) + N_VERTICES])
        edges = np.stack([faces, np.roll(faces, 1, axis=1)], axis=-1).reshape(-1, 2)
        return _graph(edges, 2 * N_VERTICES)[geometry.places][:, geometry.places]
    return None


def smoother(graph: csr_array, centred: Floats) -> csr_array:
    """The symmetric matrix that mixes each feature with its local mean.

    The local mean's share is twice the correlation between touching features in these rows,
    so features that have nothing in common stay as they are.
    """
    degrees, identity = graph.sum(axis=1), eye_array(graph.shape[0])
    correlation = np.sum((centred @ graph) * centred) / np.einsum(
        "ij,ij,j", centred, centred, degrees
    )
    share = np.clip(2 * correlation, 0, 1)
    scales = diags_array((degrees + 1) ** -0.5)
    return csr_array((1 - share) * identity + share * scales @ (graph + identity) @ scales)


def compact_order(geometry: Geometry) -> Indices:
    """An order of the features in which those close in the order are close in space."""
    order: Indices = KDTree(geometry.coordinates).indices
    return order


def _graph(pairs: Indices, size: int) -> csr_array:
    one_way = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(size, size))
    return one_way.maximum(one_way.T)
