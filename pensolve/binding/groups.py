"""The groups that a term's features fall into."""

import numpy as np

from pensolve.data.encoding import Encoding
from pensolve.language.columns import Selector, folded
from pensolve.language.spec import Spec
from pensolve_backends.arrays import Indices
from pensolve_grammar import syntax


def feature_groups(spec: Spec, selector: Selector, encoding: Encoding) -> list[Indices]:
    """Return the groups that the spec declares, and the levels of each categorical that are in none of those.

    A group that `features:` leaves out is only a name for those columns.
    """
    left_out = spec.features.exclude if isinstance(spec.features, syntax.Items) else ()
    aliases = {folded(item.text) for item in left_out if isinstance(item, syntax.Name | syntax.String)}
    declared = [selector.select(group.value) for group in selector.groups if folded(group.name.text) not in aliases]
    free = np.ones(selector.size, np.bool_)
    free[np.concatenate([np.empty(0, np.int64), *declared])] = False
    levels = (np.array(encoding.features_of(column)) for column in encoding.categoricals)
    return declared + [own[free[own]] for own in levels]
