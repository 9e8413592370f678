"""All that is stored: saved models, `state_dict`s and pickles, and what older releases wrote.

Pickles name the four functions below by this module. They are part of the stored format, so they
keep these names wherever their code moves.
"""

from ..numerics.operation import operation_named
from ..value.typeset import typeset_label
from .pickling import restore_leaf, restore_node

__all__ = ["operation_named", "restore_leaf", "restore_node", "typeset_label"]

for _function in operation_named, restore_leaf, restore_node, typeset_label:
    _function.__module__ = __name__
