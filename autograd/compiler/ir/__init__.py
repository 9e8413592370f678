"""The intermediate representation: a program of scalar instructions."""
