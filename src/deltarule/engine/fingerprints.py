"""Hashes of traced graphs, which are the same in every process.

Whatever `step` reads, be it a setting, a global or a helper in another file, has left its mark in the graph.
"""

import hashlib

from deltarule.engine.graph import walk
from deltarule.engine.paths import Outputs
from deltarule.engine.recurrence import Recurrence


def hash_graphs(outputs: Outputs, recurrence: Recurrence, *facts: object) -> str:
    """`facts` are whatever else should count, by their `repr`."""
    order = walk([*outputs.values(), *recurrence.updates, *recurrence.roots])
    numbers = {part: number for number, part in enumerate(order)}
    description = (
        [(part.op, part.key, part.span, [numbers[arg] for arg in part.args]) for part in order],
        [(name, numbers[output]) for name, output in outputs.items()],
        [(numbers[state], numbers[update], recurrence.initial[state]) for state, update in recurrence.updates.items()],
        [(write.table, [numbers[part] for part in (write.address, *write.cells)]) for write in recurrence.writes],
        recurrence.tables,
        facts,
    )
    return hashlib.sha256(repr(description).encode()).hexdigest()
