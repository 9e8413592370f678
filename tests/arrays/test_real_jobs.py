"""Whole jobs, as people write them in NumPy, against finite differences and known answers."""

import numpy as np
import pytest
from oracle import finite_differences
from scipy import optimize, special, stats

import autograd as ag

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
Y = X @ [1.0, -2.0] + 0.7 * rng.standard_t(4, 60)
WALK = np.cumsum(rng.normal(0, 0.5, 15))[:, None] + rng.normal(size=(15, 2))
RETURNS = rng.normal(size=80) * np.exp(np.sin(np.arange(80) / 8) / 2)
T = np.linspace(0, 5, 9)


def student_t(p):
    scale, nu = np.exp(p[2:])
    z = (Y - X @ p[:2]) / scale
    constant = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - np.log(nu * np.pi) / 2
    return -np.sum(constant - np.log(scale) - (nu + 1) / 2 * np.log1p(z**2 / nu))


def kalman(p):
    F, H = np.array([[1, 1], [0, np.tanh(p[0])]]), np.array([[1, 0], [1, 0.5]])
    Q, R = np.diag(np.exp(p[1:3])), np.exp(p[3]) * np.eye(2)
    x, P, total = np.zeros((2, 1)), np.eye(2), 0.0
    for y in WALK:
        x, P = F @ x, F @ P @ F.T + Q
        surprise, S = y[:, None] - H @ x, H @ P @ H.T + R
        K = P @ H.T @ np.linalg.inv(S)
        total += (np.log(np.linalg.det(S)) + surprise.T @ np.linalg.solve(S, surprise)) / 2
        x, P = x + K @ surprise, (np.eye(2) - K @ H) @ P
    return total  # of shape (1, 1)


def garch(p):
    mean, floor, shock, memory = p
    if floor <= 0 or shock < 0 or memory < 0 or shock + memory >= 1:
        return np.inf
    errors = RETURNS - mean
    variances = np.zeros_like(errors)
    variances[0] = np.var(RETURNS)
    for t in range(1, len(errors)):
        variances[t] = floor + shock * errors[t - 1] ** 2 + memory * variances[t - 1]
    return np.sum(np.log(2 * np.pi * variances) + errors**2 / variances) / 2


def covariance(p):
    height, width, noise = np.exp(p)
    K = height * np.exp(-0.5 * np.subtract.outer(T, T) ** 2 / width**2)
    K[np.diag_indices_from(K)] += noise
    return K


def gaussian_process(p):
    L = np.linalg.cholesky(covariance(p))
    weights = np.linalg.solve(L.T, np.linalg.solve(L, np.sin(T)))
    return np.sin(T) @ weights / 2 + np.log(np.diag(L)).sum() + len(T) / 2 * np.log(2 * np.pi)


def hand(angles):
    pose = np.eye(3)
    for angle, length in zip(angles, [1.0, 0.8, 0.5]):
        c, s = np.cos(angle), np.sin(angle)
        pose = pose @ np.array([[c, -s, length * c], [s, c, length * s], [0, 0, 1]])
    return np.append(pose[:2, 2], np.arctan2(pose[1, 0], pose[0, 0]))


def inverse_kinematics(angles):
    beyond_limits = np.maximum(np.abs(angles) - 1, 0)
    return np.linalg.norm(hand(angles) - [1.2, 1.1, 0.5]) + beyond_limits @ beyond_limits


def network(p, x):
    w, b, v = p.reshape(3, -1)
    return v @ np.tanh(w * x + b)


def physics_informed(p):
    """u″ = −π² sin(πx), with u = 0 at both ends."""
    xs, bend = np.linspace(0, 1, 10), ag.grad(ag.grad(network, 1), 1)
    residuals = np.array([bend(p, x) for x in xs]) + np.pi**2 * np.sin(np.pi * xs)
    return np.mean(residuals**2) + network(p, 0) ** 2 + network(p, 1) ** 2


STARTS = {
    student_t: [0.5, -1, 0, 1],
    kalman: [0.5, -1, -2, 0.1],
    garch: [0.05, 0.1, 0.1, 0.8],
    gaussian_process: [0, 0.2, -3],
    inverse_kinematics: [0.3, 1.2, -0.4],
    physics_informed: rng.normal(size=12),
}


@pytest.mark.parametrize("job", STARTS, ids=lambda job: job.__name__)
def test_a_job_agrees_with_numpy_and_finite_differences(job):
    engine = ag.value_and_grad(job)
    compiled = ag.jit(engine)
    for point in np.array(STARTS[job]), np.multiply(STARTS[job], 0.7):
        slopes = finite_differences(job, point, 1e-4).ravel()
        for value, gradient in engine(point), compiled(point):
            assert value == pytest.approx(np.sum(job(point)), rel=1e-12)
            np.testing.assert_allclose(gradient, slopes, rtol=1e-7, atol=1e-8)


def fitted(job):
    return optimize.minimize(ag.jit(ag.value_and_grad(job)), STARTS[job], jac=True)


def test_the_student_t_fit_is_scipys():
    def by_scipy(p):
        return -stats.t.logpdf(Y, np.exp(p[3]), X @ p[:2], np.exp(p[2])).sum()

    expected = optimize.minimize(by_scipy, STARTS[student_t])
    np.testing.assert_allclose(fitted(student_t).x, expected.x, atol=1e-3)


def test_garch_is_fitted_past_its_guard():
    found, expected = fitted(garch), optimize.minimize(garch, STARTS[garch], method="Nelder-Mead")
    assert found.fun == pytest.approx(expected.fun, abs=1e-4)


def test_the_gaussian_process_likelihood_is_scipys():
    point = np.array(STARTS[gaussian_process])
    expected = -stats.multivariate_normal(cov=covariance(point)).logpdf(np.sin(T))
    assert ag.value_and_grad(gaussian_process)(point)[0] == pytest.approx(expected)


def test_newtons_method_puts_the_hand_on_its_target():
    angles, target, jacobian = (
        np.array([0.3, 1.2, -0.4]),
        [1.2, 1.1, 0.5],
        ag.jit(ag.jacobian(hand)),
    )
    for _ in range(8):
        angles = angles - np.linalg.solve(jacobian(angles), hand(angles) - target)
    np.testing.assert_allclose(hand(angles), target)


def test_the_network_learns_the_solution():
    p = fitted(physics_informed).x
    for x in 0.13, 0.5, 0.77:
        assert network(p, x) == pytest.approx(np.sin(np.pi * x), abs=5e-3)
