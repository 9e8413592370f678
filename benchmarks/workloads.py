"""The scalar programs that every contestant runs, written once for any number type."""

RATES = [1.1, 0.4, 0.1, 0.4]


def expression(a, b):
    """About 25 mixed operations on two inputs."""
    c = a * b + b**3
    d = (a + b) / 3 - c
    e = (c - a).relu() + d * 2
    f = (e + 1) * (d - b) / (a * a + 4)
    g = (f - c).relu() + (-e) ** 2 / 2
    return g + 10 / (f * f + 1)


def euler_step(prey, predators, rates, dt=0.005):
    birth, eaten, growth, death = rates
    meetings = prey * predators
    return (
        prey + dt * (birth * prey - eaten * meetings),
        predators + dt * (growth * meetings - death * predators),
    )


def simulation(rates, steps=2000):
    """Predator and prey by Euler's method: the final population."""
    prey, predators = 10.0, 5.0
    for _ in range(steps):
        prey, predators = euler_step(prey, predators, rates)
    return prey + predators
